// The frame around every page, and the loop that keeps it up to date.
import { html, swap } from "./dom.js";
import { compact } from "./format.js";
import { lineagePage } from "./lineage.js";
import { choice, dot, empty, failure, tabs } from "./parts.js";
import { queryPage } from "./query.js";
import { current, endpoint, get, go, link, open } from "./route.js";
import { streamPage } from "./stream.js";
import { tasksPage } from "./tasks.js";
import { versionsPage } from "./versions.js";

const pages = { lineage: lineagePage, query: queryPage, versions: versionsPage, tasks: tasksPage };

let known = null; // what the open workspace held when last asked
let stamp = null;
let offline = false;
let drawing = new AbortController();

const question = (route) => [route.workspace, route.at].join();

/** survey fetches what the frame needs. The pages read its version by number, so they agree with it. */
async function survey(route, signal) {
  const names = await get("api/workspaces", signal);
  const workspace = route.workspace ?? names[0];
  const found = { names, workspace, asked: question(route), head: 0, streams: [], tasks: [] };
  if (!workspace) return found;
  if (!names.includes(workspace)) names.push(workspace);
  if (!(await get(endpoint(workspace, "stamp"), signal))) return found;
  const ask = (name, params) => get(endpoint(workspace, name, params), signal);
  const [versions, tasks] = await Promise.all([ask("versions", { limit: 1 }), ask("tasks", { limit: 500 })]);
  const head = versions[0]?.version ?? 0;
  const at = route.at ?? head;
  return { ...found, head, at, latest: versions[0], tasks, streams: head ? await ask("streams", { at }) : [] };
}

/** stateOf is error if a stream's last run failed, warn if its checks warned, and otherwise success. */
function stateOf(stream, route) {
  if (!route.at && known.tasks.find((task) => task.stream === stream.stream)?.status === "error") return "error";
  return stream.messages?.some((m) => m.level === "warn") ? "warn" : "success";
}

function topBar(route) {
  const view = route.stream ? null : (route.view ?? "lineage");
  const tab = (text, id) => [text, open({ view: id }), view === id];
  return html("header.top",
    html("a.brand", { href: open({}) }, html("img", { src: "icon.svg", alt: "" }), "edk"),
    known?.names.length > 0 &&
      choice("workspace", "Workspace", known.names.map((name) => [name, name]), known.workspace, (workspace) => go(open({ workspace, at: "" }))),
    tabs("nav.tabs", [tab("Lineage", "lineage"), tab("Query", "query"), tab("Versions", "versions"), tab("Tasks", "tasks")]),
    html(".live", { role: "status" }, liveness(route)));
}

function liveness(route) {
  if (offline) return [dot("error"), "Disconnected"];
  if (route.at) return html("a.pinned", { href: link({ at: "" }) }, `At v${route.at} · show latest`);
  return [dot("success"), known?.head ? `Live · v${known.head}` : "Live"];
}

function sideBar(route) {
  const group = (title, kind) => {
    const streams = known?.streams.filter((s) => s.kind === kind) ?? [];
    return streams.length > 0 && [html("h2", title), streams.map((s) =>
      html("a", { href: open({ stream: s.stream }), title: s.name, "aria-current": s.stream === route.stream && "page" },
        dot(stateOf(s, route)), html("span.name", s.name), html("small", s.plain ? "value" : compact(s.rows))))];
  };
  return html("aside", { "aria-label": "Streams" }, group("Sources", "source"), group("Pipelines", "pipeline"));
}

function content(route, signal) {
  if (!known.head && route.view !== "tasks") {
    const command = `edk template deploy -cw ${known.workspace ?? "NAME"}`;
    return empty("Nothing is deployed yet", "Run ", html("code", command), " and this page will follow.");
  }
  const page = route.stream ? streamPage : (pages[route.view] ?? lineagePage);
  const ask = (name, params) => get(endpoint(known.workspace, name, params), signal);
  return page({ ...known, route, ask, stateOf: (stream) => stateOf(stream, route) });
}

/** draw shows the page at the current address. fresh is a new survey of the same one. */
async function draw(fresh) {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  const route = current();
  let body;
  document.body.setAttribute("aria-busy", "true");
  try {
    known = fresh ?? (known?.asked === question(route) ? known : await survey(route, signal));
    body = await content(route, signal);
  } catch (error) {
    body = failure(error);
  }
  if (signal.aborted) return;
  document.title = [route.stream, known?.workspace, "edk"].filter(Boolean).join(" · ");
  swap([topBar(route), sideBar(route), html("main", body)], Boolean(fresh));
  if (!fresh) document.querySelector("aside [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  document.body.removeAttribute("aria-busy");
}

const busy = () => document.body.hasAttribute("aria-busy");

/** refresh draws the page again if the workspace has changed. A slow page is left to finish first. */
async function refresh() {
  const now = JSON.stringify(await get(known?.workspace ? endpoint(known.workspace, "stamp") : "api/workspaces"));
  if (now === stamp && !offline) return;
  const route = current();
  const fresh = await survey(route).catch(() => known);
  if (busy() || question(route) !== question(current())) return;
  stamp = now;
  if (offline || JSON.stringify(fresh) !== JSON.stringify(known)) {
    offline = false;
    await draw(fresh);
  }
}

async function follow() {
  if (!document.hidden && !busy()) {
    await refresh().catch(() => {
      offline = true;
      document.querySelector(".live").replaceChildren(...liveness(current()));
    });
  }
  setTimeout(follow, 1000);
}

addEventListener("hashchange", () => draw());
draw().then(follow);
