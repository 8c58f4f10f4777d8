// A chart's values under the pointer, or at the arrow keys. They are read from its table, so the two always agree.
for (const plot of document.querySelectorAll(".plot")) {
  const [area, cursor, values] = ["area", "cursor", "values"].map((part) => plot.querySelector(`.plot-${part}`));
  const [head, ...rows] = plot.querySelector("table").rows;
  const last = rows.length - 1;
  let shown = null;

  const element = (tag, className, ...children) => {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  };
  const line = (cell) => {
    const { textContent: name, dataset } = head.cells[cell.cellIndex];
    const key = element("span", `plot-key trace-${dataset.colour}`);
    return element("div", "", key, element("span", "plot-name", `${name} `), element("b", "", cell.textContent));
  };
  const show = (wanted) => {
    const index = Math.max(0, Math.min(last, wanted));
    if (index === shown) return;
    shown = index;
    const [time, ...cells] = rows[index].cells;
    values.replaceChildren(element("strong", "", time.textContent), ...cells.map(line));
    const width = area.clientWidth / rows.length;
    const room = area.clientWidth - values.offsetWidth;
    const beside = index < rows.length / 2 ? (index + 1) * width + 8 : index * width - 8 - values.offsetWidth;
    values.style.left = `${Math.min(room, Math.max(0, beside))}px`;
    Object.assign(cursor.style, { left: `${(100 * index) / rows.length}%`, width: `${100 / rows.length}%` });
    cursor.hidden = false;
  };
  const hide = () => {
    shown = null;
    values.replaceChildren();
    values.style.left = "";
    cursor.hidden = true;
  };
  const point = (event) => {
    const box = area.getBoundingClientRect();
    show(Math.floor(((event.clientX - box.left) / box.width) * rows.length));
  };

  area.addEventListener("pointerdown", point);
  area.addEventListener("pointermove", point);
  area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  area.addEventListener("focus", () => show(shown ?? last));
  area.addEventListener("blur", hide);
  addEventListener("resize", hide);
  area.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return hide();
    const here = shown ?? last;
    const wanted = { ArrowLeft: here - 1, ArrowRight: here + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    show(wanted);
  });
}
