// The chosen photo, and the reasons for its answer.

import { html, useLayoutEffect, useRef } from "../../preact.js";
import { may } from "../../state/caller.js";
import { useProject } from "../../state/project.js";
import { openDialog } from "../../ui/dialog.js";
import { Card, IconButton } from "../../ui/parts.js";
import { LocalPicture, RegionBox, StoredPicture } from "../../ui/pictures.js";
import { labelOf } from "../../ui/prediction.js";
import { RegionDialog } from "../settings/region.js";

export function Stage({ desk, photo: { file, result } }) {
  const grid = result.value?.explanation?.heat_map;
  const onChange = ({ target }) => (desk.showsHeat.value = target.checked);
  const drawRegion = () => openDialog(RegionDialog, { file, place: "tray" });
  return html`
    <figure class="card stage">
      <div class="backdrop">
        <div class="frame">
          <${LocalPicture} file=${file} />
          <${RegionBox} region=${result.value?.region}>
            ${
              grid &&
              desk.showsHeat.value && html`<${HeatMap} grid=${grid} />`
            }
          <//>
        </div>
      </div>
      <figcaption>
        <span class="muted clipped">${file.name}</span>
        ${
          grid &&
          html`
            <label class="check">
              <input type="checkbox" role="switch" checked=${desk.showsHeat.value} onChange=${onChange} />
              What drove the answer
            </label>
          `
        }
        ${may("admin") && html`<${IconButton} symbol="crop" label="Draw a region" onClick=${drawRegion} />`}
      </figcaption>
    </figure>
  `;
}

/** Dims what did not matter and warms what did. The browser smooths the grid as it stretches it. */
function HeatMap({ grid }) {
  const canvas = useRef();
  useLayoutEffect(() => {
    const pixels = grid.flat().flatMap((heat) => {
      const [cold, warm] = [0.66 * Math.max(0, 1 - heat / 0.45), 0.4 * Math.max(0, (heat - 0.45) / 0.55)];
      return warm ? [255, 196, 40, 255 * warm] : [26, 18, 112, 255 * cold];
    });
    canvas.current.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), grid[0].length), 0, 0);
  }, [grid]);
  const size = { width: grid[0].length, height: grid.length };
  return html`<canvas ref=${canvas} class="heat" role="img" aria-label="Heat map" ...${size} />`;
}

export function NearestPhotos({ photo }) {
  const project = useProject();
  const nearest = photo.result.value?.explanation?.nearest ?? [];
  const tile = (each) => html`
    <li key=${each.image_id}>
      <a href=${project.link("classes", each.class_id)} title=${each.filename}>
        <${StoredPicture} id=${each.image_id} />
        <strong class="clamped">${labelOf(project, each)}</strong>
        <span class="hint">similarity ${each.similarity.toFixed(2)}</span>
      </a>
    </li>
  `;
  return (
    nearest.length > 0 && html`<${Card} title="Nearest taught photos"><ul class="nearest">${nearest.map(tile)}</ul><//>`
  );
}
