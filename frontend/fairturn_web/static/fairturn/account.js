// Copying a token, asking before a revocation, and keeping a double click from losing a new token.
(() => {
  for (const button of document.querySelectorAll("[data-copy]")) {
    button.hidden = false;
    button.addEventListener("click", async () => {
      const source = document.getElementById(button.dataset.copy);
      if (source.select) source.select();
      else getSelection().selectAllChildren(source);
      try {
        await navigator.clipboard.writeText(source.value ?? source.textContent);
        button.textContent = "Copied";
      } catch {
        // There is no clipboard API over plain HTTP.
        button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
      }
      setTimeout(() => (button.textContent = "Copy"), 2000);
    });
  }

  document.addEventListener("submit", (event) => {
    const form = event.target;
    const question = event.submitter?.dataset.confirm;
    if ((question && !confirm(question)) || form.dataset.once === "sent") return event.preventDefault();
    if (!("once" in form.dataset)) return;
    form.dataset.once = "sent";
    setTimeout(() => (form.dataset.once = ""), 5000);
  });
})();
