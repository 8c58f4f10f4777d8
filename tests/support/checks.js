// The half of `faults` that runs in the page. Each check gives a list of sentences.
window.checks = (() => {
  const FRAME = "body > header, #header, #nav-sidebar";
  const CONTROLS = "a[href], button, input, select, textarea, summary, [role=button], [role=link], [tabindex='0']";
  const all = (selector) => [...document.querySelectorAll(selector)];
  const brief = (element) => element.outerHTML.slice(0, 140);
  // A page learns of a new scheme some frames later. The admin's pages leave it to their styles.
  const scheme = () => document.documentElement.dataset.bsTheme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  const shownAs = async (wanted, width) => {
    for (let frames = 0; scheme() !== wanted || innerWidth !== width; frames += 1) {
      if (frames > 600) throw new Error(`it is ${scheme()} at ${innerWidth} px`);
      await new Promise(requestAnimationFrame);
    }
    document.getAnimations().forEach((each) => each instanceof CSSTransition && each.finish());
  };
  let withFrame = true;

  document.addEventListener("htmx:confirm", (event) => {
    if (event.target.getAttribute("hx-trigger")?.includes("every")) event.preventDefault();
  });

  const serious = async (only) => {
    const isSerious = ({ impact }) => ["serious", "critical"].includes(impact);
    const usual = (rule) => rule.enabled && !rule.tags.some((tag) => axe._audit.tagExclude.includes(tag));
    const runOnly = only ?? axe._audit.rules.filter((rule) => usual(rule) && isSerious(rule)).map((rule) => rule.id);
    // Preloading fetches style sheets by script, which the security policy refuses.
    const options = { runOnly, resultTypes: ["violations"], preload: false, selectors: false, elementRef: true };
    const { violations } = await axe.run({ exclude: withFrame ? [] : all(FRAME) }, options);
    return violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map((node) => `${scheme()}: ${id} at ${brief(node.element)}`));
  };
  const tooWide = () => (document.documentElement.scrollWidth > innerWidth ? [`it is wider than ${innerWidth} px`] : []);
  const inlineCode = () =>
    all("*")
      .filter((each) => each.matches("script:not([src]), [href^='javascript:'], marquee") || each.getAttributeNames().some((name) => /^(on|hx-on)/.test(name)))
      .map((each) => `inline code, or a user's text as HTML: ${brief(each)}`);

  // A control that is drawn as its label shows its focus there.
  const look = (control) => {
    const style = getComputedStyle(getComputedStyle(control).opacity === "0" ? (control.nextElementSibling ?? control) : control);
    const hasOutline = style.outlineStyle !== "none" && parseFloat(style.outlineWidth) > 0;
    return `${hasOutline && style.outline} ${style.boxShadow}`;
  };
  const atRest = new Map();
  const showedFocus = new Map();
  document.addEventListener("focusin", ({ target }) => {
    if (atRest.has(target)) showedFocus.set(target, look(target) !== atRest.get(target));
  });
  // Tab stops at one of a group of radio buttons, and the arrows lead to the others.
  const group = (control) => (control.type === "radio" ? all(`[type=radio][name="${control.name}"]`) : [control]);
  const unreached = () => [...atRest.keys()].filter((each) => !group(each).some((one) => showedFocus.has(one)));

  return {
    unreached,
    async atDesk(wanted) {
      withFrame = wanted;
      // Of several alike, such as a tree's quotas, one is enough.
      const kinds = Map.groupBy(all("details"), (fold) => fold.closest(".quota, .plot")?.className ?? fold);
      for (const folds of kinds.values()) folds.at(-1).open = true;
      await shownAs("light", 1280);
      return [...inlineCode(), ...tooWide(), ...(await serious())];
    },
    async onPhone() {
      await shownAs("dark", 390);
      return [...tooWide(), ...(await serious(["color-contrast", "scrollable-region-focusable"]))];
    },
    startTabbing() {
      const controls = all(CONTROLS).filter((each) => each.checkVisibility({ visibilityProperty: true }) && !each.disabled && (withFrame || !each.closest(FRAME)));
      const start = Object.assign(document.createElement("span"), { tabIndex: -1, style: "position: absolute" });
      ((withFrame ? null : document.querySelector("main")) ?? document.body).prepend(start);
      start.focus();
      atRest.clear();
      showedFocus.clear();
      for (const control of controls) if (withFrame || control.closest("main")) atRest.set(control, look(control));
      return atRest.size;
    },
    keyboard: () => [
      ...unreached().map((each) => `Tab does not reach ${brief(each)}`),
      ...[...showedFocus].filter(([, showed]) => !showed).map(([each]) => `no visible focus on ${brief(each)}`),
    ],
  };
})();
