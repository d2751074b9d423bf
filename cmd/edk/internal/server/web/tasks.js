import { html } from "./dom.js";
import { bare, duration, number, when } from "./format.js";
import { badge, empty, heading, message, older, table, tabs } from "./parts.js";
import { link, open } from "./route.js";

const kinds = {
  ran: { title: "Ran", keeps: (task) => task.status !== "reused" },
  problems: { title: "Problems", keeps: (task) => task.status === "warn" || task.status === "error" },
  all: { title: "All", keeps: () => true },
};

export async function tasksPage(page) {
  return [heading("Tasks", "each run of each stream, newest first"), await tasksView(page)];
}

export async function tasksView({ ask, route }) {
  const limit = Number(route.limit) || 200;
  const tasks = await ask("tasks", { stream: route.stream, limit });
  const kind = kinds[route.show] ?? kinds.ran;
  const shown = tasks.filter(kind.keeps);
  const heads = [html("th", "Status"), html("th", "Stream"), html("th", "Version"), html("th.wide", "Work"),
    html("th.number", "Rows"), html("th.number.wide", "Took"), html("th.number.wide", "When")];
  return html("section.card.fill",
    html("header.controls", tabs(".joined", Object.entries(kinds).map(([show, k]) => [k.title, link({ show }), k === kind])), older(tasks, limit)),
    shown.length ? table("table.tasks", heads, shown.map(rows)) : empty(tasks.length ? `None among the last ${number(tasks.length)} runs` : "Nothing has run yet"));
}

function rows(task) {
  const counts = [["added", "+"], ["changed", "~"], ["removed", "−"]]
    .map(([change, sign]) => task.action === "updated" && task[change] > 0 && badge(change, sign + number(task[change])));
  return [
    html("tr",
      html("td", badge(task.status)),
      html("td", html("a", { href: open({ stream: task.stream }) }, bare(task.stream))),
      html("td", task.version ? html("a", { href: open({ view: "versions", version: task.version, changed: task.stream }) }, `v${task.version}`) : html("span.absent", "none")),
      html("td.wide", task.action, counts),
      html("td.number", task.status !== "error" && number(task.rows)),
      html("td.number.wide", duration(task.duration_ns)),
      html("td.number.wide", { title: task.time }, when(task.time))),
    task.messages?.length > 0 && html("tr.said", html("td", { colspan: 7 }, task.messages.map(message))),
  ];
}
