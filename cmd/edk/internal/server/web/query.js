import { html } from "./dom.js";
import { cutNote, empty, failure, heading, offsetOf, pager, table } from "./parts.js";
import { go, link } from "./route.js";
import { renderCells, renderHeads } from "./rows.js";

const pageSize = 100;

export async function queryPage({ ask, at, route, streams }) {
  const submit = (event) => {
    event.preventDefault();
    const address = link({ sql: editor.value, offset: "" });
    if (address === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
    else go(address);
  };
  const editor = html("textarea", {
    id: "sql", rows: 6, spellcheck: "false", "aria-label": "SQL query",
    placeholder: `select * from "${streams[0]?.name ?? "stream"}" limit 10`,
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event),
  }, route.sql ?? "");
  return [
    heading("Query", `version ${at}`, "Ctrl+Enter runs it"),
    html("form.query", { onsubmit: submit }, editor, html("button", { id: "run", type: "submit" }, "Run")),
    route.sql && (await renderResult(ask, { sql: route.sql, at, offset: offsetOf(route), limit: pageSize }).catch(failure)),
  ];
}

async function renderResult(ask, params) {
  const page = await ask("query", params);
  return [
    html("section.card.fill",
      table("table.rows", renderHeads(page), page.rows.map((row) => html("tr", renderCells(page, row)))),
      page.rows.length === 0 && empty("No rows"),
      pager(params.offset, page.rows.length, pageSize, page.total)),
    cutNote(page),
  ];
}
