// Teach: one class, many at once, or examples of what is none of them.

import { ARCHIVE_TYPES, mayBePhoto } from "../../files.js";
import { bytes, count, quoted } from "../../format.js";
import { html, useLayoutEffect, useRef, useState } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { CameraButton } from "../../ui/camera.js";
import { ClassInput } from "../../ui/class-input.js";
import { DropView, DropZone, PickButton } from "../../ui/intake.js";
import { Activity } from "../../ui/job-card.js";
import { Button, Choice, Field, Heading, Icon, IconButton, Portioned } from "../../ui/parts.js";
import { LocalPicture } from "../../ui/pictures.js";
import { ArchiveRemedy } from "../../ui/remedy.js";
import { toast } from "../../ui/toasts.js";
import { Draft } from "./draft.js";
import { addPhotos, sortOut } from "./sorting.js";
import { Welcome } from "./welcome.js";

const MODES = { one: "One class", many: "Many classes", none: "None of these" };
const PREVIEWS = 23;
const CAMERA_HINT = "Turn the thing, or change the light, between photos. The space bar takes one.";

export function TeachView({ argument }) {
  const draft = useProject().kept(Draft);
  const form = useRef();
  useLayoutEffect(() => {
    draft.open(argument);
    return () => draft.close();
  }, []);

  /** Resolves as soon as the service has the photos, so that the next class can be prepared meanwhile. */
  function send(dryRun) {
    try {
      return form.current.checkValidity() ? draft.send(dryRun) : form.current.reportValidity();
    } catch (error) {
      return toast(error.message, "warn");
    }
  }

  const Editor = { one: OneClass, many: ManyClasses, none: NoneOfThese }[draft.mode.value];
  const chooseMode = (mode) => (draft.mode.value = mode);
  return html`
    <${DropView} onEntries=${(entries) => sortOut(draft, entries)}>
      <${Heading} title="Teach" subtitle="Show it a few photos. It learns in seconds." />
      <${Welcome} />
      <div class="split teach">
        <form ref=${form} class="card stack" onSubmit=${(event) => event.preventDefault()}>
          <${Choice} label="What to teach" options=${MODES} value=${draft.mode.value} onChoose=${chooseMode} />
          <${Editor} draft=${draft} />
          <div class="actions end footer">
            <${Button} title="See accuracy and warnings; change nothing" onClick=${() => send(true)}>Dry run<//>
            <${Button} type="submit" kind="primary" symbol="sparkles" onClick=${() => send(false)}>Teach<//>
          </div>
        </form>
        <aside class="stack" aria-label="Activity">
          <${Activity} place="teach" Remedy=${ArchiveRemedy} draft=${draft} />
          <${Tips} />
        </aside>
      </div>
    <//>
  `;
}

function OneClass({ draft }) {
  const existing = useProject().classNamed(draft.name.value);
  const hint = existing
    ? `${quoted(existing.name)} exists: the photos are added to it.`
    : "A new name, or a class to add photos to.";
  const onInput = ({ target }) => (draft.name.value = target.value);
  return html`
    <${Field} label="Class name" hint=${hint}>
      <${ClassInput} required placeholder="Kiwi" value=${draft.name.value} onInput=${onInput} />
    <//>
    <${PhotoZone} draft=${draft} list=${draft.shots} title="Drop photos here" text="Five is usual, and one works." />
    <div class="optional">
      <div>
        <strong>Test photos</strong>
        <p class="hint">Optional. They are never learned, so accuracy is measured, not estimated.</p>
      </div>
      <${PickButton} symbol="plus" onEntries=${(entries) => addPhotos(draft, draft.tests, entries)}>Add test photos<//>
    </div>
    ${draft.tests.value.length > 0 && html`<${Previews} draft=${draft} entries=${draft.tests.value} />`}
  `;
}

const NoneOfThese = ({ draft }) => html`
  <${PhotoZone}
    draft=${draft}
    list=${draft.negatives}
    title="Drop photos of what is no class"
    text="An empty shelf, a hand, the bare conveyor. Photos like them will be called unknown."
  />
`;

function PhotoZone({ draft, list, title, text }) {
  const entries = list.value;
  const previews =
    entries.length > 0 && html`<${Previews} draft=${draft} entries=${entries} />`;
  return html`
    <${DropZone}
      symbol="image-plus"
      content=${previews}
      title=${previews ? count(entries.length, "photo") : title}
      text=${text}
    >
      <${PickButton} symbol="upload" onEntries=${(picked) => sortOut(draft, picked)}>Choose photos<//>
      <${CameraButton} hint=${CAMERA_HINT} onPhoto=${(entry) => addPhotos(draft, list, [entry])}>Use the camera<//>
    <//>
  `;
}

function ManyClasses({ draft }) {
  const onEntries = (entries) => sortOut(draft, entries);
  const parts = Map.groupBy(draft.bundle.value, ({ path }) =>
    path.includes("/") || draft.isArchive ? path.split("/")[0] : "Loose files",
  );
  const part = ([name, entries]) => html`<${BundlePart} key=${name} ...${{ draft, name, entries }} />`;
  return html`
    <${DropZone}
      symbol="folder-up"
      title="Drop folders or an archive here"
      text="One folder for each class, or photos with a label file. With train and test folders, accuracy is measured."
    >
      <${PickButton} folder symbol="folder" onEntries=${onEntries}>Choose a folder<//>
      <${PickButton} accept=${ARCHIVE_TYPES} symbol="file-archive" onEntries=${onEntries}>Choose an archive<//>
    <//>
    ${parts.size > 0 && html`<${Portioned} class="stack" items=${[...parts]}>${part}<//>`}
  `;
}

function BundlePart({ draft, name, entries }) {
  const [isOpen, setOpen] = useState(false);
  const size = bytes(entries.reduce((sum, { file }) => sum + file.size, 0));
  const toggle = html`
    <${Button} kind="quiet" aria-expanded=${isOpen} aria-label="Photos of ${name}" onClick=${() => setOpen(!isOpen)}>
      Photos
    <//>
  `;
  return html`
    <li class="stack">
      <div class="bundle">
        <span class="emblem"><${Icon} symbol=${draft.isArchive ? "file-archive" : "folder"} /></span>
        <div>
          <strong class="clipped">${name}</strong>
          <p class="hint">${draft.isArchive ? size : `${count(entries.length, "file")}, ${size}`}</p>
        </div>
        ${!draft.isArchive && toggle}
        <${IconButton} symbol="x" label="Remove ${name}" onClick=${() => draft.remove(entries)} />
      </div>
      ${isOpen && html`<${Previews} draft=${draft} entries=${entries.filter(mayBePhoto)} />`}
    </li>
  `;
}

function Previews({ draft, entries }) {
  const [shown, setShown] = useState(PREVIEWS);
  const hidden = entries.length - shown;
  const preview = (entry) => html`
    <li key=${entry.file} title=${entry.path}>
      <${LocalPicture} file=${entry.file} />
      <${IconButton} symbol="x" label="Remove ${entry.file.name}" onClick=${() => draft.remove([entry])} />
    </li>
  `;
  const more = html`
    <li key="more">
      <button type="button" class="more" aria-label="Show more photos" onClick=${() => setShown(shown * 5)}>
        +${hidden}
      </button>
    </li>
  `;
  return html`<ul class="previews">${entries.slice(0, shown).map(preview)}${hidden > 0 && more}</ul>`;
}

const Tip = ({ symbol, title, children }) => html`
  <li>
    <${Icon} symbol=${symbol} />
    <div>
      <strong>${title}</strong>
      <p class="muted">${children}</p>
    </div>
  </li>
`;

const Tips = () => html`
  <section class="card">
    <h2>Photos that teach well</h2>
    <ul class="tips">
      <${Tip} symbol="rotate-3d" title="Vary them">Five angles teach more than fifty frames of one.<//>
      <${Tip} symbol="focus" title="Fill the frame">One kind of thing in each photo.<//>
      <${Tip} symbol="sun" title="Match real use">The same camera and light that will be classified.<//>
    </ul>
  </section>
`;
