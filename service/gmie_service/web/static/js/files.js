// Files as people hand them over: picked, dropped or pasted, loose or in folders.
// Each is an entry { file, path }, where the path starts at what was handed over.

import { downloadZip } from "../vendor/client-zip/client-zip.js";

const SYSTEM_FILE = /(^|\/)(\.|__MACOSX\/|thumbs\.db$|desktop\.ini$)/i;
export const PHOTO_TYPES = "image/*,.heic,.heif,.avif,.tif,.tiff";
export const ARCHIVE_TYPES = ".zip,.tm,.tar,.tgz,.tbz2,.txz,.gz,.bz2,.xz";

export const isArchive = ({ path }) => /\.(zip|tm|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$/i.test(path);

const isTable = ({ path }) => /\.(csv|tsv|xlsx?|jsonl?|xml|ya?ml)$/i.test(path);

/** False only where the name says that a file is something else. The service judges the rest by content. */
export const mayBePhoto = (entry) =>
  /^(image\/|application\/octet-stream$|$)/.test(entry.file.type) && !isArchive(entry) && !isTable(entry);

/** Whether a file among `entries` may say what the photos show. Only the service can read that. */
export function mayHoldLabels(entries) {
  const stem = ({ path }) => path.replace(/\.[^./]*$/, "");
  const stems = new Set(entries.filter(mayBePhoto).map(stem));
  const isLabelText = (entry) =>
    /\.txt$/i.test(entry.path) && (stems.has(stem(entry)) || /label|class|annot/i.test(entry.file.name));
  return entries.some((entry) => isTable(entry) || isLabelText(entry));
}

export const filesOf = (entries) => entries.map(({ file }) => file);

export const entryOf = (file) => ({ file, path: file.webkitRelativePath || file.name });

/** `entries` and then `more`. A file that is there already is not repeated, and another of its path is renamed. */
export function joined(entries, more) {
  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  const isThere = (file, { file: other }) => file.size === other.size && file.lastModified === other.lastModified;
  for (const entry of more) {
    let { path } = entry;
    for (let copy = 2; byPath.has(path) && !isThere(entry.file, byPath.get(path)); copy += 1) {
      path = entry.path.replace(/(\.[^./]*)?$/, ` (${copy})$1`);
    }
    if (!byPath.has(path)) byPath.set(path, path === entry.path ? entry : { ...entry, path });
  }
  return [...byPath.values()];
}

export const folderOf = ({ path }) => path.split("/").slice(0, -1).join("/");

const withoutSystemFiles = (entries) => entries.filter(({ path }) => !SYSTEM_FILE.test(path));

export const entriesOf = (files) => withoutSystemFiles([...files].map(entryOf));

/** Must be called during the drop event: the browser empties `transfer` afterwards. */
export async function droppedEntries(transfer) {
  const roots = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!roots.some((root) => root.isDirectory)) return entriesOf(transfer.files);
  return withoutSystemFiles((await Promise.all(roots.map(walk))).flat());
}

async function walk(entry) {
  if (entry.isFile) return [{ file: await new Promise(entry.file.bind(entry)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const children = await new Promise(reader.readEntries.bind(reader)); // At most 100 at a time.
    if (!children.length) return found.flat(2);
    found.push(await Promise.all(children.map(walk)));
  }
}

export async function zip(entries) {
  const blob = await downloadZip(entries.map(({ file, path }) => ({ name: path, input: file }))).blob();
  return new File([blob], "folders.zip");
}
