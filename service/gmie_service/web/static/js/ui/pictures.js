// Pictures of stored and of local photos. Stored ones are fetched, since an <img> cannot send the key.

import { send } from "../api.js";
import { html, useLayoutEffect, useRef, useState } from "../preact.js";
import { may } from "../state/caller.js";
import { recoveries } from "../state/connection.js";
import { useNearScreen } from "../state/hooks.js";
import { useProject } from "../state/project.js";
import { Icon } from "./parts.js";

const CACHED = 600;
// Browsers open six connections to a host. Two stay free for what the user asks meanwhile.
const lanes = Array.from({ length: 4 }, () => Promise.resolve());
let turn = 0;

class Thumbnails {
  #blobs = new Map();

  /** Resolves to null if it cannot be had, or is no longer wanted when its turn comes. */
  get(path, isWanted) {
    if (this.#blobs.has(path)) return this.#blobs.get(path);
    const lane = turn++ % lanes.length;
    return (lanes[lane] = lanes[lane].then(() => (isWanted() ? this.#fetch(path) : null)));
  }

  async #fetch(path) {
    const blob = this.#blobs.get(path) ?? (await send("GET", path).catch(() => null));
    if (blob) this.#blobs.set(path, blob);
    if (this.#blobs.size > CACHED) this.#blobs.delete(this.#blobs.keys().next().value);
    return blob;
  }
}

/** `source` names what `load` gives. What the browser cannot decode, such as HEIC, leaves the placeholder. */
function Picture({ source, load, alt = "" }) {
  const frame = useRef();
  const isNear = useNearScreen(frame);
  const [loaded, setLoaded] = useState(null);
  const shown = loaded?.source === source ? loaded : null;
  useLayoutEffect(() => {
    let isWanted = Boolean(source && isNear && !shown);
    async function show() {
      const blob = await load(() => isWanted);
      if (!blob || !isWanted) return;
      const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
      await new Promise((resolve) => (image.onload = image.onerror = resolve));
      if (isWanted && image.naturalWidth) setLoaded({ source, image });
      else URL.revokeObjectURL(image.src);
    }
    if (isWanted) show();
    return () => (isWanted = false);
  }, [source, isNear, recoveries.value]);
  useLayoutEffect(() => () => loaded && URL.revokeObjectURL(loaded.image.src), [loaded]);
  const image = ({ src, naturalWidth, naturalHeight }) => html`
    <img src=${src} alt=${alt} draggable=${false} style=${{ "--aspect": naturalWidth / naturalHeight }} />
  `;
  return html`
    <span ref=${frame} class="picture">
      ${
        shown
          ? image(shown.image)
          : html`<${Icon} symbol="image" />`
      }
    </span>
  `;
}

export const LocalPicture = ({ file }) => html`<${Picture} source=${file} load=${() => file} alt=${file.name} />`;

/** `among` is "images" or "inbox". */
export function StoredPicture({ id, among = "images", size = 256, alt }) {
  const project = useProject();
  const path = id && may("teach") ? project.path(`/${among}/${id}/thumbnail?size=${size}`) : null;
  const load = (isWanted) => project.kept(Thumbnails).get(path, isWanted);
  return html`<${Picture} source=${path} load=${load} alt=${alt} />`;
}

export const ClassPicture = ({ id }) => html`<${StoredPicture} id=${useProject().classById(id)?.cover_image_id} />`;

/** Lies over a picture. `region` is [left, top, right, bottom] as fractions, or null for all of it. */
export function RegionBox({ region, children }) {
  const [left, top, right, bottom] = region ?? [0, 0, 1, 1];
  const inset = [top, 1 - right, 1 - bottom, left].map((fraction) => `${fraction * 100}%`).join(" ");
  return html`<span class=${region ? "region drawn" : "region"} style=${{ inset }}>${children}</span>`;
}
