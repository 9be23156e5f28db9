// Calls to the server. The token travels in a header and never in a cookie or a URL, so no other site can use it.

const KEY = "framein token";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const token = () => localStorage.getItem(KEY);
export const signIn = (line) => localStorage.setItem(KEY, line.split("#").pop().replace(/[^!-~]/g, ""));
export const signOut = () => localStorage.removeItem(KEY);
export const pastedLine = () => `${new URL(".", location)}#${token()}`;

// Paths are relative, since a proxy may serve this page under a prefix.
export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${token()}`, ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(`v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  const { detail } = await response.json();
  throw new Refusal(response.status, detail);
}

export const get = async (path) => (await call("GET", path)).json();

// An <img> or a <video> cannot send the token, so its file is fetched for it.
export async function load(element, path) {
  if (element.dataset.path === path) return;
  element.dataset.path = path;
  try {
    const file = await (await call("GET", path)).blob();
    if (element.dataset.path !== path) return;
    URL.revokeObjectURL(element.src);
    element.src = URL.createObjectURL(file);
  } catch (error) {
    if (error.status !== 404) delete element.dataset.path; // so that it is tried again
    throw error;
  }
}

export async function save(path, name) {
  const href = URL.createObjectURL(await (await call("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
