export const number = (n) => n.toLocaleString("en-US");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const compact = (n) => n.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** percent never rounds a part to none or to all. */
export function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  if (share > 0 && share < 0.1) return "<0.1%";
  return share > 99.9 && share < 100 ? ">99.9%" : `${+share.toFixed(1)}%`;
}

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(n, 1)) / 3));
  return `${+(n / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(nanos) {
  const ms = nanos / 1e6;
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** rounded shortens a computed double, such as a mean. Other text stays as it is. */
export const rounded = (text) => (/^-?\d+\.\d{5,}(e|$)/.test(text) ? `≈ ${+Number(text).toPrecision(6)}` : text);

/** grouped puts separators in a number's text, without reading it as a number. */
export const grouped = (text) => text.replace(/\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));

export const oneLine = (text) => text?.replace(/\r\n?|\n/g, "↵");

/** bare drops Writable. or Pipeline. from a stream's name. */
export const bare = (stream) => stream.slice(stream.indexOf(".") + 1);

export const isNumber = (type) => /^(int|double|decimal|duration)/.test(type);
export const isTime = (type) => type === "date" || type === "timestamp";
