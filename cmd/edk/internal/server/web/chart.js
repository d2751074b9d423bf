// The chart's controls and caption, and bars. plot.js draws lines and scatters.
import { html, sized } from "./dom.js";
import { count, grouped, isNumber, isTime, number, rounded } from "./format.js";
import { choice, empty, failure, tabs, value } from "./parts.js";
import { plot } from "./plot.js";
import { go, link } from "./route.js";

const none = "@"; // in the address, an axis with no field; a field there follows a colon

export async function chartView({ ask, query, route, stream }) {
  if (stream.fields.length === 0) return empty("Nothing to draw", "This stream has no fields.");
  const scaled = stream.fields.filter((f) => isNumber(f.type) || isTime(f.type));
  const numbers = scaled.filter((f) => isNumber(f.type));
  const measures = numbers.filter((f) => !/(^|_)id$/i.test(f.name) && !stream.key?.some((part) => part.name === f.name));
  const time = scaled.find((f) => isTime(f.type));
  const kind = route.kind ?? (time && numbers.length ? "line" : "bar");
  const bar = kind === "bar";

  const pick = (axis, fields, fallback) => (route[axis] === none ? undefined : (fields.find((f) => `:${f.name}` === route[axis]) ?? fallback));
  const [xs, ys] = bar ? [stream.fields, numbers] : [scaled, scaled];
  const y = pick("y", ys, measures.at(-1) ?? (bar ? undefined : ys.at(-1)));
  const label = bar && !route.x ? await category(ask, query) : undefined;
  const x = pick("x", xs, { bar: label ?? xs[0], line: time, scatter: measures.findLast((f) => f !== y) ?? time }[kind]);
  const aggregate = route.aggregate ?? "sum";

  const menu = (axis, fields, chosen, blank) => html("label", axis, choice(axis, `${axis} axis`,
    [...(blank ? [[none, blank]] : []), ...fields.map((f) => [`:${f.name}`, f.name])], chosen ? `:${chosen.name}` : none));
  const controls = html("header.controls",
    tabs(".joined", ["line", "bar", "scatter"].map((k) => [k, link({ kind: k, x: "", y: "" }), k === kind])),
    menu("x", xs, x, !bar && "(row number)"), menu("y", ys, y, bar && "(count of rows)"),
    bar && y && choice("aggregate", "Aggregate", ["sum", "mean", "min", "max"].map((a) => [a, a]), aggregate, (a) => go(link({ kind, aggregate: a }))));

  const draw = (chart) => [
    chart.points.length === 0 ? empty("No rows to draw") : bar ? bars(chart) : sized(".plot", (width) => plot(chart, kind, x, y, width)),
    html("footer.caption", caption(chart, x?.name ?? "row number", y && (bar ? `${aggregate} of ${y.name}` : y.name))),
  ];
  const body = !bar && !y ? empty("Nothing to draw", "This chart needs a number or time field.")
    : await ask("chart", { ...query, kind, x: x?.name, y: y?.name, aggregate }).then(draw, failure);
  return html("section.card.chart", controls, body);
}

/** category guesses, from the first rows, which text field divides them into the fewest groups. */
async function category(ask, query) {
  const { fields, rows } = await ask("rows", { ...query, where: "" });
  const groups = (field) => new Set(rows.map((row) => row[fields.indexOf(field)])).size;
  return fields.filter((f) => /^(string|bool)$/.test(f.type) && groups(f) > 1).sort((a, b) => groups(a) - groups(b))[0];
}

/** caption says how the points stand for the rows. */
function caption({ method, rows, skipped, points, groups }, x, y) {
  const used = count(rows - skipped, "row");
  const says = {
    all: `All ${used}.`,
    sample: `A random sample of ${number(points.length)} of ${used}. Rare values may be missing.`,
    ranges: `All ${used}, in equal ranges of ${x}. The line is the mean of ${y}; the band runs from its least to its greatest.`,
    groups: `The ${y ?? "count of rows"} by ${x}, over all ${used}.`,
  };
  return [
    says[method],
    groups > points.length && ` Only the ${points.length} largest of ${number(groups)} bars are shown.`,
    skipped > 0 && ` Left out: ${count(skipped, "row")} with a null or a value that is not finite.`,
  ];
}

function bars({ points }) {
  const low = Math.min(0, ...points.map((p) => p.y));
  const span = Math.max(0, ...points.map((p) => p.y)) - low || 1;
  const share = (n) => `${100 * (n / span)}%`;
  return html(".bars", points.map((p) => html("div", { title: `${p.x_text}: ${p.y_text}, from ${count(p.rows, "row")}` },
    html("span", value(p.x_text)),
    html("span", html("i", { style: { marginLeft: share(Math.min(p.y, 0) - low), width: share(Math.abs(p.y)) } })),
    html("span.number", value(p.y_text && grouped(rounded(p.y_text)))))));
}
