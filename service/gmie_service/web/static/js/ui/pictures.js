// Pictures of stored and of local photos. Stored ones are fetched, since an <img> cannot send the key.

import { send } from "../api.js";
import { h, icon } from "../dom.js";
import { may, projectPath, state } from "../store.js";

const CACHED = 600;
// Browsers open six connections to a host. Two stay free for what the user asks meanwhile.
const lanes = Array.from({ length: 4 }, () => Promise.resolve());
const cache = new Map();
const loaders = new WeakMap();
let turn = 0;

const observer = new IntersectionObserver(
  (seen) => {
    for (const { target } of seen.filter(({ isIntersecting }) => isIntersecting)) {
      observer.unobserve(target);
      loaders.get(target)();
    }
  },
  { rootMargin: "200px" },
);

/** Shows `blob` in `frame`. One that the browser cannot decode, such as HEIC, leaves the placeholder. */
function show(frame, blob, alt) {
  const src = URL.createObjectURL(blob);
  const image = h("img", { src, alt, draggable: "false" });
  image.onload = image.onerror = () => {
    URL.revokeObjectURL(src);
    if (!image.naturalWidth) return;
    image.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    frame.replaceChildren(image);
  };
}

function whenVisible(load) {
  const frame = h("span.picture", icon("image"));
  loaders.set(frame, () => load(frame));
  observer.observe(frame);
  return frame;
}

export const localPicture = (file) => whenVisible((frame) => show(frame, file, file.name));

export function storedPicture(imageId, { alt = "", size = 256 } = {}) {
  if (!imageId || !may("teach")) return h("span.picture", icon("image"));
  const path = projectPath(`/images/${imageId}/thumbnail?size=${size}`);
  return whenVisible((frame) => {
    if (cache.has(path)) return show(frame, cache.get(path), alt);
    const lane = turn++ % lanes.length;
    lanes[lane] = lanes[lane].then(async () => {
      if (!frame.isConnected) return observer.observe(frame); // It may come back.
      const blob = cache.get(path) ?? (await send("GET", path).catch(() => null));
      if (!blob) return;
      cache.set(path, blob);
      if (cache.size > CACHED) cache.delete(cache.keys().next().value);
      show(frame, blob, alt);
    });
  });
}

export const classPicture = (classId) => storedPicture(state.classById.get(classId)?.cover_image_id);
