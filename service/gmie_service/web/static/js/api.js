// Requests to the service. Paths are relative, so the page also works under a proxy's prefix.

const KEY_ITEM = "gmie.key";
const STORES = [sessionStorage, localStorage];

// Read once: a key that another tab remembers later must not change who this tab is.
let key = STORES.map((store) => store.getItem(KEY_ITEM)).find(Boolean);

export class ApiError extends Error {
  /** `status` is 0 when nothing answered. `problem` is the refusal's body, with its `code` and fields. */
  constructor(status, problem) {
    super(problem.detail);
    Object.assign(this, { status, problem, code: problem.code });
  }

  /** Whether the same request may work later. */
  get isPassing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export function storeKey(secret, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(KEY_ITEM, (key = secret));
}

export function forgetKey() {
  for (const store of STORES) if (store.getItem(KEY_ITEM) === key) store.removeItem(KEY_ITEM);
  key = undefined;
}

/** Resolves to the reply as a Blob. XMLHttpRequest is used because fetch cannot report an upload's progress. */
export async function send(method, path, { query = {}, body, accept, onUpload, timeout = 0 } = {}) {
  const request = new XMLHttpRequest();
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)).toString();
  const isJson = body !== undefined && !(body instanceof FormData);
  const sentKey = key;
  request.open(method, search ? `${path}?${search}` : path);
  Object.assign(request, { responseType: "blob", timeout });
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  if (accept) request.setRequestHeader("Accept", accept);
  if (isJson) request.setRequestHeader("Content-Type", "application/json");
  if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(isJson ? JSON.stringify(body) : body);
  });
  if (request.status >= 200 && request.status < 300) return request.response;
  const error = new ApiError(request.status, await problemOf(request));
  if (error.status === 401 && key && sentKey === key) dispatchEvent(new Event("key-refused"));
  if (error.isPassing && !error.problem.title) dispatchEvent(new Event("no-answer"));
  throw error;
}

async function problemOf({ status, response }) {
  if (status === 0) return { detail: "The service did not answer." };
  if (response.type === "application/problem+json") return JSON.parse(await response.text());
  return { detail: `The service answered with status ${status}.` };
}

export async function call(method, path, options) {
  const text = await (await send(method, path, options)).text();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query) => call("GET", path, { query });

/** A list with the items of all its pages, or of as many as hold the first `most`. */
export async function getAll(path, query, most = Infinity) {
  const limit = most < 1000 ? most : null;
  const list = await get(path, { ...query, limit });
  while (list.next && list.items.length < most) {
    const page = await get(path, { ...query, limit, cursor: list.next });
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

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
