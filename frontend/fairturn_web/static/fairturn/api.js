// A link to a route or an object opens it.
(() => {
  const reveal = (hash) => document.getElementById(hash.slice(1))?.setAttribute("open", "");
  reveal(location.hash);
  addEventListener("hashchange", () => reveal(location.hash));
  document.addEventListener("click", (event) => reveal(event.target.hash ?? ""));
})();
