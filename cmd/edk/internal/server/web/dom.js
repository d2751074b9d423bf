// Every element is made here. Strings become text nodes, so data is never read as HTML.

const maker = (create) => (tag, ...children) => {
  const [name, ...classes] = tag.split(".");
  const made = create(name || "div");
  if (classes.length) made.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(made.style, value);
    else if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(key, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) made.append(child);
  }
  return made;
};

/** html("a.button", {href}, "text", child) makes an element. The attributes may be left out. */
export const html = maker((name) => document.createElement(name));
export const svg = maker((name) => document.createElementNS("http://www.w3.org/2000/svg", name));

/** sized calls draw with the width that it has, at first and after each change. */
export function sized(tag, draw) {
  const box = html(`${tag}.sized`);
  let drawn = 0;
  box.fit = () => {
    if (box.clientWidth !== drawn) box.replaceChildren(draw((drawn = box.clientWidth)));
  };
  return box;
}

const fit = () => document.querySelectorAll(".sized").forEach((box) => box.fit());
addEventListener("resize", fit);

/** swap replaces the page. The element in focus keeps it, and with keep, so do its text and the scrolling. */
export function swap(children, keep) {
  const { id, value, selectionStart, selectionEnd } = document.activeElement ?? {};
  const panes = () => [...document.querySelectorAll(keep ? "aside, main, .scroll" : "aside")];
  const scrolled = panes().map((pane) => [pane.scrollLeft, pane.scrollTop]);
  document.body.replaceChildren(...children);
  fit();
  panes().forEach((pane, i) => scrolled[i] && pane.scrollTo(...scrolled[i]));
  const focused = id && document.getElementById(id);
  if (!focused) return;
  focused.focus({ preventScroll: true });
  if (focused.type === "text" || focused.type === "textarea") {
    if (keep) focused.value = value;
    focused.setSelectionRange(selectionStart, selectionEnd);
  }
}
