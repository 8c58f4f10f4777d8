// What every part of a page that refreshes itself needs.
(() => {
  const polls = (element) => element.getAttribute("hx-trigger")?.includes("every");

  // A refresh would drop the reader's place, their selection, or what they are typing.
  const isInUse = (part) => {
    const focused = document.activeElement;
    const selection = getSelection();
    if (!selection.isCollapsed && part.contains(selection.anchorNode)) return true;
    return part.contains(focused) && !focused.id && focused.matches(":focus-visible");
  };

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (polls(event.target) && (document.hidden || isInUse(event.detail.target))) event.preventDefault();
  });
  // They may have begun while the answer was on its way.
  document.addEventListener("htmx:beforeSwap", (event) => {
    if (polls(event.detail.requestConfig.elt) && isInUse(event.detail.target)) event.preventDefault();
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    // A proxy answers 502 for a server that is away.
    document.getElementById("offline").hidden = detail.xhr.status > 0 && detail.xhr.status < 500;
  });
})();
