// One stream: its heading, tabs and filter.
import { chartView } from "./chart.js";
import { html } from "./dom.js";
import { fieldsView } from "./fields.js";
import { bytes, count, isNumber } from "./format.js";
import { badge, empty, failure, heading, tabs } from "./parts.js";
import { endpoint, go, link, open } from "./route.js";
import { rowsView } from "./rows.js";
import { tasksView } from "./tasks.js";
import { historyView } from "./versions.js";

const views = {
  rows: { title: "Rows", draw: rowsView, filtered: true },
  fields: { title: "Fields", draw: fieldsView, filtered: true, tabular: true },
  chart: { title: "Chart", draw: chartView, filtered: true, tabular: true },
  history: { title: "History", draw: historyView },
  tasks: { title: "Tasks", draw: tasksView },
};

const downloads = { "excel-csv": "CSV for spreadsheets", xlsx: "Excel workbook", jsonl: "JSON Lines", parquet: "Parquet" };

export async function streamPage(page) {
  const { route } = page;
  const stream = page.streams.find((s) => s.stream === route.stream);
  if (!stream) {
    const runs = page.tasks.some((task) => task.stream === route.stream) && (await tasksView(page));
    return [empty(`Version ${page.at} has no ${route.stream}`, "It was dropped, or has not been deployed yet."), runs];
  }
  const shown = views[route.view] ?? views.rows;
  const query = { stream: stream.stream, at: page.at, where: route.where };
  const state = page.stateOf(stream);
  const key = stream.positional ? "position" : stream.key?.every((part) => part.name) && stream.key.map((part) => part.name).join(", ");
  return [
    heading([stream.name, badge(stream.kind), state !== "success" && html("a", { href: link({ view: "tasks" }) }, badge(state))],
      stream.description, stream.plain ? "one value" : count(stream.rows, "row"), key && `keyed by ${key}`,
      bytes(stream.size), `changed in v${stream.version}`, stream.written && "has written rows"),
    tabs("nav.tabs", Object.entries(views).filter(([, v]) => !stream.plain || !v.tabular)
      .map(([view, v]) => [v.title, open({ stream: stream.stream, view, where: route.where }), v === shown])),
    shown.filtered && html(".toolbar", !stream.plain && filter(stream, route), download(page, query, stream)),
    await shown.draw({ ...page, stream, query }).catch(failure),
  ];
}

function filter(stream, route) {
  const field = stream.fields.find((f) => isNumber(f.type) && f.type !== "duration" && /^[a-z_]\w*$/i.test(f.name));
  const input = html("input", {
    id: "where", type: "text", value: route.where, spellcheck: "false", autocomplete: "off", autocapitalize: "off",
    "aria-label": "Filter", placeholder: `Filter with CEL${field ? `, such as ${field.name} > 10` : ""}`,
  });
  const submit = (event) => {
    event.preventDefault();
    go(link({ where: input.value.trim(), offset: "" }));
  };
  return html("form.filter", { onsubmit: submit }, input, html("button.primary", "Filter"),
    route.where && html("a.button", { href: link({ where: "", offset: "" }) }, "Clear"));
}

function download(page, query, stream) {
  // A key that no field repeats would otherwise be lost.
  const with_key = !stream.positional && stream.key?.some((part) => !part.name) && !stream.fields.some((f) => f.name === "key");
  return html("details.menu", html("summary.button", "Download"),
    html(".card", Object.entries(downloads).map(([format, text]) =>
      html("a", { href: endpoint(page.workspace, "download", { ...query, format, with_key }), target: "_blank" }, text))));
}
