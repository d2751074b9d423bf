// Small pieces that several pages share.
import { html } from "./dom.js";
import { number } from "./format.js";
import { go, link } from "./route.js";

export const badge = (status, text = status) => html(`span.badge.${status}`, text);

export const dot = (state) => html(`span.dot.${state}`, { role: "img", "aria-label": state, title: state });

export const empty = (title, ...hint) => html(".empty", html("strong", title), hint.length > 0 && html("p", hint));

export const failure = (error) => html("pre.message.error", { role: "alert" }, error.message);

export const message = ({ level, text }) => html(`pre.message.${level}`, text);

export const heading = (title, ...facts) => html("header.heading", html("h1", title), html("p.facts", facts.map((f) => f && html("span", f))));

/** value shows a cell, telling null and the empty text apart from any text. */
export function value(text) {
  if (text == null) return html("span.absent", "null");
  return text === "" ? html("span.absent", "empty") : html("bdi", text);
}

/** choice is a menu of [value, text] pairs. By default it sets the part of the address named id. */
export function choice(id, label, options, chosen, change = (picked) => go(link({ [id]: picked }))) {
  const menu = html("select", { id, "aria-label": label, onchange: () => change(menu.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
  return menu;
}

export const tabs = (tag, pages) =>
  html(tag, pages.map(([text, href, on]) => html("a", { href, "aria-current": on && "page" }, text)));

export const table = (tag, heads, rows) => html(".scroll", { tabindex: 0 }, html(tag, html("thead", html("tr", heads)), html("tbody", rows)));

export const offsetOf = (route) => Math.max(0, Math.floor(Number(route.offset)) || 0);

/** pager moves through total rows, which is undefined while they are being counted. */
export function pager(offset, shown, size, total) {
  const known = total !== undefined;
  const more = known ? offset + shown < total : shown === size;
  const step = (id, text, to, possible) =>
    html("button", { id, "aria-label": `${id} page`, disabled: !possible, onclick: () => go(link({ offset: to || "" })) }, text);
  const jump = (event) => {
    const row = Math.min(Math.floor(event.target.value), total ?? Infinity);
    if (row >= 1) go(link({ offset: row - 1 || "" }));
  };
  return html("footer.pager",
    html("span.range", shown ? `${number(offset + 1)}–${number(offset + shown)}` : "0", known && ` of ${number(total)}`),
    (more || offset > 0) && [
      html("input", { id: "row", type: "number", min: 1, placeholder: "Go to row", "aria-label": "Go to row", onchange: jump }),
      html(".joined",
        step("first", "«", 0, offset > 0), step("previous", "‹", Math.max(0, offset - size), offset > 0),
        step("next", "›", offset + shown, more), step("last", "»", Math.floor((total - 1) / size) * size, known && more)),
    ]);
}

export const cutNote = (page) => page.cut && html("p.note", "Very long cells are cut short here. A download has them whole.");

/** older links to a longer list, if this one may have been cut at limit. */
export const older = (list, limit) => list.length >= limit && html("a.button.older", { href: link({ limit: limit * 4 }) }, "Show older");
