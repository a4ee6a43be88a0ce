// Files as people hand them over: picked, dropped or pasted, loose or in folders.
// Each is an entry { file, path }, where the path starts at what was handed over.

import { downloadZip } from "../vendor/client-zip/client-zip.js";

const SYSTEM_FILE = /(^|\/)(\.|__MACOSX\/|thumbs\.db$|desktop\.ini$)/i;
export const PHOTO_TYPES = "image/*,.heic,.heif,.avif,.tif,.tiff";

export const isArchive = ({ file }) => /\.zip$/i.test(file.name);

/** False only where the name says that a file is something else. The service judges the rest by content. */
export const mayBePhoto = ({ file }) => /^(image\/|application\/octet-stream$|$)/.test(file.type);

export const folderOf = ({ path }) => path.split("/").slice(0, -1).join("/");

const withoutSystemFiles = (entries) => entries.filter(({ path }) => !SYSTEM_FILE.test(path));

export const entriesOf = (files) =>
  withoutSystemFiles([...files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));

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
