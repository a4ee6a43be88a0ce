// Requests to the service. Paths are relative, so the page also works under a proxy's prefix.

const KEY_ITEM = "gmie.key";

export class ApiError extends Error {
  /** `status` is 0 when nothing answered. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const storedKey = () => sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM);

export function storeKey(key, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(KEY_ITEM, key);
}

export function forgetKey() {
  sessionStorage.removeItem(KEY_ITEM);
  localStorage.removeItem(KEY_ITEM);
}

/** Resolves to the reply as a Blob. XMLHttpRequest is used because fetch cannot report an upload's progress. */
export async function send(method, path, { query = {}, body, accept, onUpload } = {}) {
  const request = new XMLHttpRequest();
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)).toString();
  const isJson = body !== undefined && !(body instanceof FormData);
  request.open(method, search ? `${path}?${search}` : path);
  request.responseType = "blob";
  if (storedKey()) request.setRequestHeader("Authorization", `Bearer ${storedKey()}`);
  if (accept) request.setRequestHeader("Accept", accept);
  if (isJson) request.setRequestHeader("Content-Type", "application/json");
  if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(isJson ? JSON.stringify(body) : body);
  });
  if (request.status >= 200 && request.status < 300) return request.response;
  if (request.status === 401) dispatchEvent(new Event("key-needed"));
  throw new ApiError(request.status, await explain(request));
}

async function explain({ status, response }) {
  if (status === 0) return "The service does not answer. Check that it is running, then try again.";
  if (response.type === "application/problem+json") return JSON.parse(await response.text()).detail;
  return `The service answered with status ${status}.`;
}

export async function call(method, path, options) {
  const text = await (await send(method, path, options)).text();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query) => call("GET", path, { query });

/** A list with the items of all its pages. */
export async function getAll(path, query) {
  const list = await get(path, query);
  while (list.next) {
    const page = await get(path, { ...query, cursor: list.next });
    list.items.push(...page.items);
    list.next = page.next;
  }
  return list;
}

/** A multipart body. An array is sent as a repeated field. */
export function form(fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) body.append(name, value);
  return body;
}

/** Saves a reply as a file. A plain link would not carry the key. */
export async function download(path, filename, options) {
  const href = URL.createObjectURL(await send("GET", path, options));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
