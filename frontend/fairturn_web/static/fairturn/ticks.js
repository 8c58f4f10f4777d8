// Ticking jobs in a list that refreshes itself.
(() => {
  const boxes = (state = "") => [...document.querySelectorAll(`input[name=ids]${state}`)];

  const showCount = () => {
    const all = document.getElementById("tick-all");
    if (!document.getElementById("bulk")) return;
    document.getElementById("bulk").hidden = !all;
    if (!all) return;
    const count = boxes(":checked").length;
    all.checked = count > 0 && count === boxes().length;
    all.indeterminate = count > 0 && !all.checked;
    document.getElementById("ticked").textContent = count ? `${count} ticked; the list stands still meanwhile` : "";
  };

  document.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") boxes().forEach((box) => (box.checked = target.checked));
    showCount();
  });
  // A refresh would clear the ticks, or move the rows under the pointer.
  for (const name of ["htmx:beforeRequest", "htmx:beforeSwap"]) {
    document.addEventListener(name, (event) => boxes(":checked").length && event.preventDefault());
  }
  document.addEventListener("htmx:afterSettle", showCount);
  addEventListener("pageshow", showCount);
})();
