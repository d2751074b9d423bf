import { html } from "./dom.js";
import { number, oneLine } from "./format.js";
import { badge, cutNote, empty, failure, offsetOf, pager, table, value } from "./parts.js";

const size = 50;
const signs = { added: "+", changed: "~", removed: "−" };

/** diffCard shows how the chosen one of some versions changed a stream. gc may have left gaps among them. */
export function diffCard({ ask, route }, stream, versions, chosen) {
  const [to, from] = [chosen.version, versions[versions.indexOf(chosen) + 1]?.version];
  const offset = offsetOf(route);
  return ask("diff", { stream, from, to, offset, limit: size }).then((diff) => [
    html("section.card.fill",
      html("header.controls", Object.keys(signs).map((change) => badge(diff[change] ? change : "reused", `${number(diff[change])} ${change}`)),
        html("small", diff.from ? `v${diff.from} → v${diff.to}` : "the first version")),
      diff.rows.length === 0 ? empty("No rows differ") : [
        table("table.rows.diff", [html("th"), html("th.key", "key"), diff.fields.map((name) => html("th", name))], diff.rows.map((r) => row(r, diff.fields))),
        pager(offset, diff.rows.length, size, diff.added + diff.changed + diff.removed),
      ]),
    cutNote(diff),
  ], failure);
}

function row({ change, key, before, after, differ }, fields) {
  const side = (tag, cells, name) => Object.hasOwn(cells, name) && html(tag, { title: cells[name] }, value(oneLine(cells[name])));
  return html(`tr.${change}`,
    html("td.sign", { title: change }, signs[change]),
    html("td.key", key),
    fields.map((name) => html("td", differ?.includes(name) ? [side("del", before, name), side("ins", after, name)] : side("span", after ?? before, name))));
}
