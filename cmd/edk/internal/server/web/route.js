// All of a page's state is in its address, so any view can be bookmarked or shared.

const encode = (params) => new URLSearchParams(Object.entries(params).filter(([, v]) => v != null && v !== ""));

export const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** link is the address of this page with some changes. */
export const link = (changes) => `#${encode({ ...current(), ...changes })}`;

/** open is the address of another page of this workspace and version. */
export function open(page) {
  const { workspace, at } = current();
  return `#${encode({ workspace, at, ...page })}`;
}

export function go(address) {
  location.hash = address;
}

export const endpoint = (workspace, name, params = {}) => `api/workspaces/${encodeURIComponent(workspace)}/${name}?${encode(params)}`;

export async function get(address, signal) {
  const response = await fetch(address, { signal });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}
