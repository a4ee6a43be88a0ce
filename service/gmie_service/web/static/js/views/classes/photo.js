// Stored photos in a dialog, one at a time, each with the active version's answer.

import { download, pause, send } from "../../api.js";
import { bytes, moment, percent, quoted } from "../../format.js";
import { html, useRef, useState } from "../../preact.js";
import { useEvent, useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Dialog, openDialog } from "../../ui/dialog.js";
import { Badge, Button, IconButton } from "../../ui/parts.js";
import { RegionBox, StoredPicture } from "../../ui/pictures.js";
import { verdictOf } from "../../ui/prediction.js";
import { DeletePhotos, MovePhotos } from "./photo-edits.js";

/** Photos that are leafed past faster than this are not classified. */
const LINGER_MILLISECONDS = 200;
const USES = { shot: "Taught as", test: "Test photo of" };

export function suspicionOf(project, { suggested_class_id: id }) {
  const other = project.classById(id);
  return other ? `looks like ${quoted(other.name)}` : "looks like no class";
}

/** Of each of `photos` it needs `id`, `filename`, `class_id` and `role`. */
export function PhotoDialog({ photos, start = 0, close }) {
  const project = useProject();
  const [index, setIndex] = useState(start);
  const photo = photos[index];
  const { id, filename, class_id, role, size, created_at, suspect } = photo;
  const step = (by) => setIndex((before) => (before + by + photos.length) % photos.length);
  useEvent("keydown", ({ key }) => step({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));

  const path = project.path(`/images/${id}/content`);
  const shown = useRef();
  shown.current = id;
  const answer = useLoad(async () => {
    await pause(LINGER_MILLISECONDS);
    if (shown.current !== id || !project.activeClasses.length) return null;
    return project.predict(new File([await send("GET", path)], filename));
  }, [id]);

  const facts = [
    role === "negative" ? "Negative example" : `${USES[role]} ${quoted(project.classById(class_id)?.name ?? "")}`,
    size && bytes(size),
    created_at && `added ${moment(created_at)}`,
  ];
  const edit = (Edit) => () => openDialog(Edit, { photos: [photo] });
  return html`
    <${Dialog} title=${filename} wide close=${close}>
      <div class="stack">
        <div class="backdrop">
          <div class="frame">
            <${StoredPicture} id=${id} alt=${filename} size=${1024} />
            <${RegionBox} region=${project.info.region} />
          </div>
          ${suspect && html`<${Badge} tone="bad">Suspect: ${suspicionOf(project, suspect)}<//>`}
        </div>
        <div class="photo-facts">
          <p role="status"><${Prediction} answer=${answer} photo=${photo} /></p>
          <p class="hint clipped">${facts.filter(Boolean).join(" · ")}</p>
        </div>
        <div class="actions end">
          <div class="actions leafing" hidden=${photos.length < 2}>
            <${IconButton} kind="square" symbol="chevron-left" label="Previous photo" onClick=${() => step(-1)} />
            <span class="figure">${index + 1} of ${photos.length}</span>
            <${IconButton} kind="square" symbol="chevron-right" label="Next photo" onClick=${() => step(1)} />
          </div>
          <${Button} symbol="download" onClick=${() => download(path, filename.split("/").at(-1))}>Original<//>
          <${Button} symbol="folder-input" onClick=${edit(MovePhotos)}>Move<//>
          <${Button} symbol="trash" onClick=${edit(DeletePhotos)}>Delete<//>
        </div>
      </div>
    <//>
  `;
}

function Prediction({ answer: { data: result, error }, photo }) {
  const project = useProject();
  if (!project.activeClasses.length)
    return html`<span class="muted">There is no class to answer with.</span>`;
  if (!result)
    return html`<span class="muted clipped">${error?.message ?? "Classifying"}</span>`;
  const isRight = (result.unknown ? null : result.top[0].class_id) === photo.class_id;
  const sureness = result.unknown ? "" : `, ${percent(result.confidence, 0)} sure`;
  return html`
    <strong class="clipped">Version ${result.version} says ${quoted(verdictOf(project, result))}${sureness}</strong>
    <${Badge} tone=${isRight ? "good" : "bad"}>${isRight ? "Agrees" : "Differs"}<//>
  `;
}
