// Keeps the verdict beside the submit form up to date, without ever sending the code along.
(() => {
  const byId = (id) => document.getElementById(id);
  let changes = 0;
  const recheck = () => {
    changes += 1;
    htmx.trigger(byId("verdict"), "edited");
  };
  const RUNNERS = { py: "python", sh: "bash" };

  const suggestCommand = (file) => {
    const runner = RUNNERS[file?.name.match(/^[\w.-]+\.(py|sh)$/)?.[1]];
    if (runner && !byId("id_entrypoint").value) byId("id_entrypoint").value = `${runner} ${file.name}`;
  };

  document.addEventListener("input", ({ target }) => {
    if (!target.closest("#submission") || ["id_save_as", "id_manifest_file"].includes(target.id)) return;
    if (target.id === "id_code") suggestCommand(target.files[0]);
    recheck();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.id !== "id_save_as") return;
    event.preventDefault(); // or it would submit the job
    byId("save").click();
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#refusal a")) document.querySelector(target.hash)?.closest("details")?.setAttribute("open", "");
  });
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (detail.target.id === "verdict" && byId("id_code").files.length) detail.parameters.has_file = "1";
  });
  // A verdict that comes late is dropped. Aborting its request would make htmx log an error.
  document.addEventListener("htmx:beforeRequest", ({ target, detail }) => {
    if (target.id === "submission") changes += 1;
    detail.xhr.changes = changes;
  });
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.target.id === "verdict" && detail.xhr.changes !== changes) detail.shouldSwap = false;
  });
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    if (target.id === "file-fields" && !byId("id_manifest_file_error").textContent) recheck();
    if (target.id === "submission") target.querySelector("[aria-invalid=true]")?.focus();
  });
  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target.id !== "verdict") return;
    for (const error of document.querySelectorAll(".field-error")) {
      const input = byId(error.id.replace(/_error$/, ""));
      const described = [error.id, `${input.id}_helptext`].filter(byId);
      input.setAttribute("aria-invalid", Boolean(error.textContent));
      input.setAttribute("aria-describedby", described.join(" "));
    }
  });
  // Coming back to a form that was sent, to send it again, is no double click.
  addEventListener("pageshow", () => {
    const key = byId("id_key");
    if (key) key.value = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
  });
})();
