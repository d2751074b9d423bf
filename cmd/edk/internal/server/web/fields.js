import { html } from "./dom.js";
import { count, number, percent, rounded } from "./format.js";
import { value } from "./parts.js";

export async function fieldsView({ ask, query }) {
  const { fields, rows } = await ask("summary", query);
  return [
    html("p.note", `From all ${count(rows, query.where ? "matching row" : "row")}.`),
    html(".fields", fields.map((field) => card(field, rows))),
  ];
}

function card(field, rows) {
  const fact = (name, text, shown = text) => text != null && [html("dt", name), html("dd", { title: text }, value(shown))];
  const distinct = field.distinct != null ? number(field.distinct) : /^(string|bytes)$/.test(field.type) ? "too many to count" : null;
  const figure = field.bins.length === 0 ? html(".figure.absent", "nothing to plot") : field.shape === "value" ? commonest(field, rows) : histogram(field);
  return html("section.card.field",
    html("header", html("h3", { title: field.name }, field.name), html("small", { title: field.type }, field.type)),
    figure,
    html("dl",
      fact("nulls", field.nulls ? `${number(field.nulls)} (${percent(field.nulls, rows)})` : "0"),
      fact("min", field.min), fact("max", field.max), fact("mean", field.mean, rounded(field.mean)), fact("distinct", distinct)));
}

function commonest({ bins }, rows) {
  return html("ol.figure.commonest", bins.map((bin) => html("li", { title: `${bin.from}: ${count(bin.count, "row")}` },
    html("i", { style: { width: `${(100 * bin.count) / bins[0].count}%` } }),
    html("span", value(bin.from)), html("small", percent(bin.count, rows)))));
}

function histogram({ bins, shape }) {
  const tallest = Math.max(...bins.map((bin) => bin.count));
  const edge = (text) => text.replace(/T00:00:00Z$/, "").replace(/T(\d\d:\d\d):00Z$/, " $1");
  const last = bins.at(-1);
  return html(".figure",
    html(".histogram", { role: "img", "aria-label": `Rows by ${shape}` }, bins.map((bin) =>
      html("span", { title: `${bin.from}${bin.to ? ` to under ${bin.to}` : ""}: ${count(bin.count, "row")}` },
        bin.count > 0 && html("i", { style: { height: `${(100 * bin.count) / tallest}%` } })))),
    html(".edges", html("span", edge(bins[0].from)), shape === "length" && html("span", "length"), html("span", edge(last.to ?? last.from))));
}
