// Axes: where a value falls, and which values to mark. Times are seconds since 1970, shown in UTC.
import { isTime } from "./format.js";

const day = 86400;

/** scale spans the values with about that many ticks. If round, it ends on ticks. */
export function scale(values, type, wanted, round) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  const least = { date: day, int: 1 }[type] ?? 0;
  if (low === high) {
    const pad = Math.max(least || 1, isTime(type) ? 0 : Math.abs(low) / 10);
    [low, high] = [low - pad, high + pad];
  }
  const rough = Math.max(high / wanted - low / wanted, least, Math.abs(high) * 1e-14);
  const all = isTime(type) ? timeTicks(low, high, rough) : numberTicks(low, high, roundStep(rough), type === "duration" ? "s" : "");
  if (round && Number.isFinite(all.at(-1).at - all[0].at)) [low, high] = [all[0].at, all.at(-1).at];
  return { share: (v) => (v / 2 - low / 2) / (high / 2 - low / 2), ticks: all.filter((t) => t.at >= low && t.at <= high) };
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10);
}

function multiples(low, high, step) {
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function numberTicks(low, high, step, unit) {
  const largest = Math.max(Math.abs(low), Math.abs(high), step);
  const notation = largest >= 1e15 || largest < 1e-4 ? "scientific" : step >= 1e4 ? "compact" : "standard";
  const maximumSignificantDigits = Math.min(17, Math.ceil(Math.log10(largest / step)) + 2);
  return multiples(low, high, step).map((at) => ({ at, text: (at || 0).toLocaleString("en-US", { notation, maximumSignificantDigits }) + unit }));
}

function timeTicks(low, high, rough) {
  const spell = (at, from, to) => ({ at, text: new Date(at * 1000).toISOString().slice(from, to).replace("T", " ") });
  if (rough <= 14 * day) {
    const steps = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, day, 2 * day, 7 * day, 14 * day];
    const step = rough < 0.5 ? roundStep(Math.max(rough, 0.001)) : steps.find((s) => s >= rough);
    const [from, to] = step >= day ? [0, 10] : step >= 3600 ? [5, 16] : [11, step >= 60 ? 16 : step >= 1 ? 19 : 23];
    return multiples(low, high, step).map((at) => spell(at, from, to));
  }
  const monthOf = (at) => new Date(at * 1000).getUTCFullYear() * 12 + new Date(at * 1000).getUTCMonth();
  const months = [1, 2, 3, 6].find((n) => n * 31 * day >= rough) ?? 12 * roundStep(Math.max(1, rough / (366 * day)));
  return multiples(monthOf(low), monthOf(high) + 1, months)
    .map((month) => spell(new Date(0).setUTCFullYear(0, month, 1) / 1000, 0, months >= 12 ? 4 : 7));
}
