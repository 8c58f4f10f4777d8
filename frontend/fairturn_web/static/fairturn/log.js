// Keeps a log that is being followed small, and brings the place that was jumped to into view.
(() => {
  const MOST_CHARACTERS = 400_000;
  const MOST_PIECES = 200;

  const trim = (text) => {
    const pieces = [...text.querySelectorAll("span:not([hx-get])")];
    const length = text.textContent.length;
    if (pieces.length <= MOST_PIECES && length <= MOST_CHARACTERS) return;
    let kept = text.textContent;
    if (length > MOST_CHARACTERS) {
      kept = kept.slice(-MOST_CHARACTERS / 2);
      kept = kept.slice(kept.slice(0, 4096).indexOf("\n") + 1);
      document.getElementById("log-bar").hidden = false;
      document.getElementById("log-earlier")?.remove(); // it led to just before what has now gone
    }
    pieces.pop().textContent = kept;
    for (const piece of pieces) piece.remove();
  };

  const centre = () => {
    const here = document.getElementById("here");
    const box = here?.closest(".log");
    if (box) box.scrollTop = here.offsetTop - box.clientHeight / 2;
    return box;
  };

  centre();
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    if (target.id === "log-view") centre()?.scrollIntoView({ block: "nearest" });
    const followed = target.closest(".log:not(.log-part) pre");
    if (followed) trim(followed);
  });
  document.addEventListener("click", ({ target }) => {
    const match = target.closest(".matches a");
    if (!match) return;
    document.querySelector(".matches [aria-current]")?.removeAttribute("aria-current");
    match.setAttribute("aria-current", "true");
  });
})();
