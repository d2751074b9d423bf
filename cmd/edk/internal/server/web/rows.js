import { html } from "./dom.js";
import { isNumber, oneLine } from "./format.js";
import { cutNote, empty, offsetOf, pager, table, value } from "./parts.js";

const size = 100;

let counted = {}; // the last filter's count, which serves all its pages

const alignTag = (tag, field) => (isNumber(field.type) ? `${tag}.number` : tag);

export const renderHeads = (page, isKey = () => false) =>
  page.fields.map((f) => html(alignTag("th", f), f.name, html("small", f.type, isKey(f) && html("b", " key"))));

export const renderCells = (page, row) =>
  row.map((text, f) => html(alignTag("td", page.fields[f]), { title: text?.length > 30 && text }, value(oneLine(text))));

export async function rowsView({ ask, query, route, stream, workspace }) {
  const offset = offsetOf(route);
  const page = await ask("rows", { ...query, offset, limit: size });
  if (stream.plain) return [plain(page.rows[0]?.[0], page.fields[0].type), cutNote(page)];

  const keyed = stream.positional || stream.key.some((part) => !part.name);
  const isKey = (field) => stream.key.some((part) => part.name === field.name);
  const heads = renderHeads(page, isKey);
  const rows = page.rows.map((row, r) => html("tr", keyed && html("td.key", page.keys[r]), renderCells(page, row)));

  // Counting a filter's matches reads every row, so the page does not wait for it.
  const question = JSON.stringify([workspace, query]);
  const total = !query.where ? page.total : counted.question === question ? counted.rows : undefined;
  const footer = pager(offset, rows.length, size, total);
  if (total === undefined) {
    ask("count", query).then((answer) => {
      counted = { question, rows: answer.rows };
      footer.replaceWith(pager(offset, rows.length, size, answer.rows));
    }, (error) => footer.querySelector(".range").append(html("span.note", { title: error.message }, " of an unknown number")));
  }
  return [
    html("section.card.fill",
      table("table.rows", [keyed && html("th.key", "key", html("small", stream.positional ? "position" : stream.key.map((part) => part.type).join(", "))), heads], rows),
      rows.length === 0 && empty(offset ? "No rows this far on" : query.where ? "No rows match" : "No rows"),
      footer),
    cutNote(page),
  ];
}

const plain = (text, type) => html("section.card.plain", html("small", type), html("pre", value(text)));
