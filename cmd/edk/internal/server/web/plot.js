import { html, svg } from "./dom.js";
import { count, rounded } from "./format.js";
import { scale } from "./scale.js";

/** plot draws a line or scatter chart. Without a field x, it runs along the row numbers. */
export function plot({ points, method }, kind, x, y, width) {
  const height = Math.max(260, Math.min(440, width * 0.42));
  const up = scale(points.flatMap((p) => [p.low, p.high]), y.type, height / 50, true);
  const left = 26 + 7 * Math.max(...up.ticks.map((t) => t.text.length));
  const [right, top, bottom] = [width - 32, 38, height - 50];
  const across = scale(points.map((p) => p.x), x?.type ?? "int", Math.max(3, (right - left) / 100), kind === "scatter");
  const px = (v) => +(left + across.share(v) * (right - left)).toFixed(1);
  const py = (v) => +(bottom - up.share(v) * (bottom - top)).toFixed(1);
  const trace = (list, part) => list.map((p) => `${px(p.x)},${py(p[part])}`).join(" ");
  const dots = (radius) => points.map((p) => svg("circle.point", { cx: px(p.x), cy: py(p.y), r: radius }));

  const marks = kind === "scatter" ? svg(points.length > 500 ? "g.crowd" : "g", dots(points.length > 500 ? 2.2 : 3.5)) : [
    method === "ranges" && svg("polygon.band", { points: `${trace(points, "high")} ${trace(points.toReversed(), "low")}` }),
    svg("polyline.line", { points: trace(points, "y") }),
    points.length <= 60 && dots(3),
  ];
  const xName = x?.name ?? "row number";
  const [ring, tip] = [svg("circle.ring", { r: 5, visibility: "hidden" }), html(".tip", { hidden: true })];
  const show = (p) => {
    ring.setAttribute("visibility", p ? "visible" : "hidden");
    tip.hidden = !p;
    if (!p) return;
    ring.setAttribute("cx", px(p.x));
    ring.setAttribute("cy", py(p.y));
    const spell = method === "ranges" ? rounded : String;
    tip.replaceChildren(html("dl",
      html("dt", xName), html("dd", spell(p.x_text)), html("dt", y.name), html("dd", spell(p.y_text)),
      method === "ranges" && [html("dt", "mean of"), html("dd", count(p.rows, "row"))]));
    tip.style.left = `${Math.max(0, px(p.x) > width / 2 ? px(p.x) - tip.offsetWidth - 12 : px(p.x) + 12)}px`;
    tip.style.top = `${py(p.y) - tip.offsetHeight / 2}px`;
  };
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const distance = (p) => Math.hypot(px(p.x) + box.left - event.clientX, (py(p.y) + box.top - event.clientY) * (kind === "line" ? 0.02 : 1));
    show(points.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  };
  return html("div",
    svg("svg", { width, height, role: "img", "aria-label": `${y.name} against ${xName}`, onpointermove: point, onpointerleave: () => show(null) },
      up.ticks.map(({ at, text }) => [
        svg("line.grid", { x1: left, x2: right, y1: py(at), y2: py(at) }),
        svg("text", { x: left - 8, y: py(at) + 4, "text-anchor": "end" }, text),
      ]),
      across.ticks.map(({ at, text }) => [
        svg("line.grid", { x1: px(at), x2: px(at), y1: kind === "scatter" ? top : bottom, y2: bottom + 5 }),
        svg("text", { x: px(at), y: bottom + 20, "text-anchor": "middle" }, text),
      ]),
      svg("text.title", { x: 16, y: 22 }, y.name),
      svg("text.title", { x: (left + right) / 2, y: height - 10, "text-anchor": "middle" }, xName, x?.type === "timestamp" && " (UTC)"),
      marks, ring),
    tip);
}
