// Classify: photos in, and for the chosen one the answer with its reasons.

import { filesOf } from "../../files.js";
import { percent } from "../../format.js";
import { classNames, html, useLayoutEffect } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { CameraButton } from "../../ui/camera.js";
import { DropView, DropZone, PickButton, photosAmong } from "../../ui/intake.js";
import { Heading, IconButton, TeachFirst } from "../../ui/parts.js";
import { LocalPicture } from "../../ui/pictures.js";
import { verdictOf } from "../../ui/prediction.js";
import { Answer } from "./answer.js";
import { toneOf } from "./correction.js";
import { Desk } from "./desk.js";
import { NearestPhotos, Stage } from "./stage.js";

export function ClassifyView() {
  const project = useProject();
  const desk = project.kept(Desk);
  const canClassify = project.activeClasses.length > 0;
  const photo = canClassify && desk.chosen.value;
  useLayoutEffect(() => {
    desk.isShown = true;
    desk.askForMissing();
    return () => (desk.isShown = false);
  }, [photo, desk.model.value]);

  const onEntries = (entries) => desk.add(filesOf(photosAmong(entries)));
  const pick = html`<${PickButton} kind="primary" symbol="upload" onEntries=${onEntries}>Choose photos<//>`;
  const camera = html`<${LiveCamera} desk=${desk}>${photo ? "Camera" : "Use the camera"}<//>`;
  const clear = html`<${IconButton} symbol="trash" label="Clear these photos" onClick=${() => desk.clear()} />`;

  function content() {
    if (!canClassify) {
      const text = "It needs at least one class before it can classify.";
      return html`<${TeachFirst} symbol="scan-search" title="Nothing to recognise yet" text=${text} />`;
    }
    if (!photo) {
      const text = "Or paste one. You will see what it is, how sure that is, and why.";
      return html`
        <div class="card tall">
          <${DropZone} symbol="scan-search" title="Drop photos here" text=${text}>${pick}${camera}<//>
        </div>
      `;
    }
    const tile = (each) => html`<${Tile} key=${each} desk=${desk} photo=${each} isChosen=${each === photo} />`;
    return html`
      <ul class="strip" aria-label="Photos">${desk.photos.value.map(tile)}</ul>
      <div key=${photo} class="split even">
        <div class="stack">
          <${Stage} desk=${desk} photo=${photo} />
          <${NearestPhotos} photo=${photo} />
        </div>
        <${Answer} desk=${desk} photo=${photo} />
      </div>
    `;
  }

  return html`
    <${DropView} onEntries=${onEntries}>
      <${Heading} title="Classify" subtitle="A photo is stored only if you correct it.">
        ${photo && [clear, camera, pick]}
      <//>
      ${content()}
    <//>
  `;
}

function Tile({ desk, photo, isChosen }) {
  const result = photo.result.value;
  const text = verdictOf(useProject(), result);
  const tone = toneOf(useProject(), photo.correction.value);
  return html`
    <li>
      <button
        type="button"
        title=${photo.file.name}
        aria-label="${photo.file.name}: ${text}"
        aria-pressed=${isChosen}
        onClick=${() => (desk.chosen.value = photo)}
      >
        <${LocalPicture} file=${photo.file} />
        <span class=${classNames("clipped", !result?.label && "muted")}>${text}</span>
        ${tone && html`<span class="dot ${tone}" />`}
      </button>
    </li>
  `;
}

function LiveCamera({ desk, children }) {
  const project = useProject();
  async function caption(frame) {
    const result = await project.predict(frame, { top_k: 1 });
    return verdictOf(project, result) + (result.label ? ` · ${percent(result.confidence, 0)}` : "");
  }
  function onPhoto({ file }, close) {
    close();
    desk.add([file]);
  }
  const hint = "It classifies as you move. Take a photo to see the reasons, or to correct it.";
  return html`<${CameraButton} hint=${hint} caption=${caption} onPhoto=${onPhoto}>${children}<//>`;
}
