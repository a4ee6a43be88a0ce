// Where files go that are handed to the Teach view. Nothing is mixed or replaced without a question.

import { isArchive } from "../../files.js";
import { count, folded, quoted } from "../../format.js";
import { html } from "../../preact.js";
import { Dialog, ask, openDialog } from "../../ui/dialog.js";
import { photosAmong } from "../../ui/intake.js";
import { Button } from "../../ui/parts.js";
import { toast } from "../../ui/toasts.js";
import { MOST_PHOTOS, folderName, shapeOf } from "./draft.js";

export function sortOut(draft, entries) {
  const [mode, shape] = [draft.mode.value, shapeOf(entries)];
  if (shape === "archive") takeArchive(draft, entries.filter(isArchive));
  else if (mode === "none" && shape === "classes") openDialog(ClassesOrNegatives, { draft, entries });
  else if (mode === "none") addPhotos(draft, draft.negatives, entries);
  else if (shape === "classes" || (mode === "many" && shape === "folder")) takeFolders(draft, entries);
  else if (shape === "folder") takeFolder(draft, entries);
  else if (mode === "many" && draft.bundle.value.length && !draft.isArchive) draft.addToBundle(entries);
  else {
    draft.mode.value = "one";
    addPhotos(draft, draft.shots, entries);
  }
}

export function addPhotos(draft, list, entries) {
  const photos = photosAmong(entries);
  const sentAlong = list === draft.negatives ? list.value : [...draft.shots.value, ...draft.tests.value];
  if (sentAlong.length + photos.length <= MOST_PHOTOS) list.value = [...list.value, ...photos];
  else toast(`Send at most ${count(MOST_PHOTOS, "photo")} at a time, or a folder under “Many classes”.`, "bad");
}

function takeArchive(draft, archives) {
  if (archives.length > 1) toast("Teach one archive at a time.", "warn");
  else if (draft.bundle.value.length) askToReplace(draft, archives);
  else draft.addToBundle(archives);
}

/** A folder that was dropped by itself before is one of the classes too. */
function takeFolders(draft, entries) {
  if (draft.isArchive) return askToReplace(draft, entries);
  if (draft.mode.value === "one" && draft.isOneFolder) {
    draft.addToBundle(draft.shots.value);
    [draft.shots.value, draft.name.value] = [[], ""];
  }
  return draft.addToBundle(entries);
}

function takeFolder(draft, entries) {
  const [name, folder] = [draft.name.value, folderName(entries)];
  function add() {
    draft.name.value ||= folder;
    addPhotos(draft, draft.shots, entries);
  }
  if (!draft.shots.value.length || folded(name) === folded(folder)) return add();
  if (draft.isOneFolder) return takeFolders(draft, entries);
  return ask({
    title: `Is ${quoted(folder)} the same class?`,
    text: "Other photos are waiting to be taught. If this folder shows something else, teach those first.",
    confirm: "Add to them",
    onSubmit: add,
  });
}

function askToReplace(draft, entries) {
  ask({
    title: `Replace ${draft.bundleName}?`,
    text: "An archive is taught by itself, and what you chose before has not been taught yet.",
    confirm: "Replace",
    onSubmit() {
      draft.bundle.value = [];
      draft.addToBundle(entries);
    },
  });
}

function ClassesOrNegatives({ draft, entries, close }) {
  const answer = (take) => () => {
    close();
    take();
  };
  return html`
    <${Dialog} title="What do these folders show?" close=${close}>
      <div class="stack">
        <p class="muted">They look like one folder for each class, but you were adding negative examples.</p>
        <div class="actions end">
          <${Button} onClick=${answer(() => addPhotos(draft, draft.negatives, entries))}>Negative examples<//>
          <${Button} kind="primary" data-first onClick=${answer(() => takeFolders(draft, entries))}>Classes<//>
        </div>
      </div>
    <//>
  `;
}
