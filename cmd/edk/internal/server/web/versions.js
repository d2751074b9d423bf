// The timeline of a workspace or of one stream, beside the rows that the chosen version changed.
import { diffCard } from "./diff.js";
import { html } from "./dom.js";
import { bare, count, when } from "./format.js";
import { badge, empty, heading, older, tabs } from "./parts.js";
import { link, open } from "./route.js";

export async function versionsPage(page) {
  const limit = Number(page.route.limit) || 100;
  const versions = await page.ask("versions", { limit });
  const chosen = choose(versions, page);
  const changed = chosen.changed ?? [];
  const stream = changed.includes(page.route.changed) ? page.route.changed : changed[0];
  return [
    heading("Versions", `the latest is v${page.head}`),
    html(".split",
      timeline(versions, chosen, (v) => count(v.changed?.length ?? 0, "stream"), older(versions, limit)),
      html(".detail",
        title(chosen, open({ at: chosen.version }), "Browse this version"),
        tabs("nav.chips", changed.map((s) => [bare(s), link({ version: chosen.version, changed: s, offset: "" }), s === stream])),
        stream ? await diffCard(page, stream, versions, chosen) : empty("No rows changed", "Only the template or its variables did."))),
  ];
}

export async function historyView(page) {
  const { stream } = page.stream;
  const revisions = await page.ask("history", { stream });
  if (revisions.length === 0) return empty("No history is kept");
  const chosen = choose(revisions, page);
  return html(".split",
    timeline(revisions, chosen, (r) => (r.change === "removed" ? "dropped" : count(r.rows, "row"))),
    html(".detail", title(chosen, open({ stream, at: chosen.version }), "Rows at this version"), await diffCard(page, stream, revisions, chosen)));
}

const choose = (versions, { route, at }) => versions.find((v) => v.version <= Number(route.version ?? at)) ?? versions[0];

const title = (v, href, text) => html("header", html("h2", `Changes in v${v.version}`), html("a.button", { href }, text));

function timeline(versions, chosen, fact, more) {
  return html("nav.timeline.scroll", { "aria-label": "Versions" }, versions.map((v) =>
    html("a", { href: link({ version: v.version, offset: "" }), "aria-current": v === chosen && "page" },
      html("p", html("b", `v${v.version}`), (v.tags ?? []).map((tag) => badge("tag", tag))),
      v.message && html("p.says", v.message),
      html("small", when(v.time), " · ", fact(v)))), more);
}
