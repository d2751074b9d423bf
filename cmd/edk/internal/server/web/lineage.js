import { html, sized, svg } from "./dom.js";
import { bare, count, when } from "./format.js";
import { arrange } from "./layout.js";
import { badge, dot, empty, heading, message } from "./parts.js";
import { open } from "./route.js";

const states = { success: "built", warn: "has warnings", error: "last run failed" };

export async function lineagePage(page) {
  const graph = await page.ask("graph", { at: page.at });
  const of = (kind) => graph.nodes.filter((node) => node.kind === kind).length;
  return [
    heading("Lineage", count(of("source"), "source"), count(of("pipeline"), "pipeline"), of("sink") > 0 && count(of("sink"), "sink"),
      !page.route.at && `last changed ${when(page.latest.time)}`),
    graph.nodes.length === 0 ? empty("The template has no streams") : html("section.card.lineage",
      sized(".scroll", (width) => figure(graph, page, width)),
      html("footer.legend", Object.entries(states).map(([state, text]) => html("span", dot(state), text)),
        graph.edges.some((e) => e.prev) && html("span", html("i.dashes"), "reads @prev"))),
    problems(page),
  ];
}

const height = 68;
const smallest = 0.72; // the zoom below which a graph scrolls instead

/** shape runs the graph from left to right if that fits the room, and otherwise downwards if that fits better. */
function shape(graph, room) {
  const across = { ...arrange(graph, height, 22), down: false, margin: 28, space: 52 };
  across.width = Math.max(156, Math.min(208, Math.floor((room - 2 * across.margin + across.space) / across.layers - across.space)));
  across.needs = across.layers * (across.width + across.space) - across.space + 2 * across.margin;
  if (across.needs * 0.85 <= room) return across;
  const width = room < 560 ? 118 : 176;
  const down = { ...arrange(graph, width, 12), down: true, margin: 12, space: 40, width };
  down.needs = down.breadth + 2 * down.margin;
  return down.needs < across.needs ? down : across;
}

function figure(graph, page, room) {
  const { slots, paths, layers, breadth, down, margin, space, width, needs } = shape(graph, room);
  const depth = down ? height : width;
  const point = (along, across) => (down ? [margin + across, margin + along] : [margin + along, margin + across]);
  const front = (slot) => slot.layer * (depth + space);
  const [right, bottom] = point(layers * (depth + space) - space + margin, breadth + margin);

  const lines = paths.map(({ edge, path }) => {
    const curves = path.slice(1).map((slot, i) => {
      const [start, end] = [front(path[i]) + depth, front(slot) - (slot.node ? 7 : 0)];
      const bend = (start + end) / 2;
      return `${i ? "L" : "M"}${point(start, path[i].middle)} C${point(bend, path[i].middle)} ${point(bend, slot.middle)} ${point(end, slot.middle)}`;
    });
    return svg(edge.prev ? "path.edge.prev" : "path.edge", { d: curves.join(" "), "marker-end": "url(#arrow)" });
  });
  const light = (id) => lines.forEach((line, i) => line.classList.toggle("lit", [paths[i].edge.from, paths[i].edge.to].includes(id)));
  const boxes = slots.map((slot) => {
    const [left, top] = point(front(slot), slot.middle - slot.breadth / 2);
    const box = node(slot.node, page);
    Object.assign(box.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
    box.addEventListener("pointerenter", () => light(slot.node.id));
    box.addEventListener("pointerleave", () => light(null));
    return box;
  });
  const arrow = svg("marker", { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 8, refY: 4, orient: down ? 90 : 0 },
    svg("path", { d: "M0,0 L7,4 L0,8z" }));
  const zoom = Math.max(smallest, Math.min(1, (room - 1) / needs));
  return html(".graph", { style: { width: `${right}px`, height: `${bottom}px`, zoom } }, svg("svg", { width: right, height: bottom }, arrow, lines), boxes);
}

function node({ id, name, kind, description }, page) {
  const stream = page.streams.find((s) => s.stream === id);
  const title = [name, description].filter(Boolean).join("\n");
  if (!stream) return html(".node.sink", { title }, html("small.kind", kind), html("strong", name));
  const state = page.stateOf(stream);
  return html(`a.node.${kind}.${state}`, { href: open({ stream: id }), title },
    html("small.kind", html("span", kind, stream.written && html("span.wide", " · written")), dot(state)),
    html("strong", name),
    html("small", stream.plain ? "one value" : count(stream.rows, "row"), html("span.wide", `v${stream.version}`)));
}

/** problems lists the failures since the latest version, and what the checks said of this one. */
function problems({ streams, tasks, route }) {
  const since = tasks.findIndex((task) => task.status !== "error" && task.version > 0);
  const failed = route.at ? [] : tasks.slice(0, since < 0 ? undefined : since)
    .filter((task) => task.status === "error" && task === tasks.find((t) => t.stream === task.stream));
  const item = (stream, messages, status) => messages.length > 0 &&
    html("li", html("p", badge(status), html("a", { href: open({ stream, view: "tasks" }) }, bare(stream))), messages.map(message));
  const items = [
    ...failed.map((task) => item(task.stream, task.messages ?? [], "error")),
    ...streams.map((s) => item(s.stream, (s.messages ?? []).filter((m) => m.level === "warn"), "warn")),
  ].filter(Boolean);
  return items.length > 0 && html("section", html("h2", "Needs attention"), html("ul.card.problems", items));
}
