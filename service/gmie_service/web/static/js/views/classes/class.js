// One class, or the negative examples: the photos and the ways to mend them.

import { getAll } from "../../api.js";
import { count, quoted } from "../../format.js";
import { classNames, html } from "../../preact.js";
import { useLoad, useSelection } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { openDialog } from "../../ui/dialog.js";
import { Badge, Button, Card, EmptyState, Facts, Heading, Icon, IconButton } from "../../ui/parts.js";
import { LinkButton, Loaded, Notice, Portioned } from "../../ui/parts.js";
import { StoredPicture } from "../../ui/pictures.js";
import { askForDetails, askToDelete, askToMerge, askToRename } from "./class-edits.js";
import { DeletePhotos, MovePhotos } from "./photo-edits.js";
import { PhotoDialog, suspicionOf } from "./photo.js";
import { photoCounts, useSuspects } from "./view.js";

const CHOOSE = "Open one to see its answer, or tick several to move or delete them.";
const GALLERIES = {
  shot: ["Taught photos", CHOOSE],
  test: ["Test photos", "Never learned. When every class has some, accuracy is measured."],
  negative: ["Photos", CHOOSE],
};

export function ClassView({ id }) {
  const project = useProject();
  const item = project.classById(id);
  const add = html`<${LinkButton} kind="primary" symbol="plus" href=${project.link("teach", id)}>Add photos<//>`;

  function content() {
    if (id === "negatives") {
      return html`
        <${Heading} title="Negative examples" subtitle="Photos like these are called unknown.">${add}<//>
        <${Photos} query=${{ role: "negative" }} roles=${["negative"]} suspects=${[]} />
      `;
    }
    if (item)
      return html`<${OneClass} item=${item}>${add}<//>`;
    return html`
      <div class="card"><${EmptyState} symbol="search" title="No such class" text="It was deleted or merged." /></div>
    `;
  }

  return html`
    <div class="view">
      <a class="back" href=${project.link("classes")}>
        <${Icon} symbol="arrow-left" />
        All classes
      </a>
      ${content()}
    </div>
  `;
}

function OneClass({ item, children }) {
  const project = useProject();
  const suspects = useSuspects(item.id);
  const { name, description, group, metadata } = item;
  const details = { ...(description && { Description: description }), ...(group && { Group: group }), ...metadata };
  const action = (askTo) => () => askTo(project, item);
  return html`
    <${Heading} title=${name} subtitle=${photoCounts(item)}>
      <${Button} symbol="pencil" onClick=${action(askToRename)}>Rename<//>
      <${Button} symbol="tag" onClick=${action(askForDetails)}>Details<//>
      ${project.classes.length > 1 && html`<${Button} symbol="merge" onClick=${action(askToMerge)}>Merge<//>`}
      <${Button} symbol="trash" onClick=${action(askToDelete)}>Delete<//>
      ${children}
    <//>
    <${RestoreNotice} item=${item} />
    ${Object.keys(details).length > 0 && html`<div class="card details"><${Facts} pairs=${details} /></div>`}
    <${Photos} query=${{ class_id: item.id }} roles=${["shot", "test"]} suspects=${suspects} />
  `;
}

function RestoreNotice({ item: { id, name, status, unused_images: unused } }) {
  const project = useProject();
  if (status === "pending")
    return html`<${Notice} tone="accent" text="This class is being learned." />`;
  if (!unused) return null;
  const text =
    status === "inactive"
      ? "The active version does not know this class. Its photos are kept."
      : `The active version has not learned ${count(unused, "photo")} of this class.`;
  const restore = () =>
    project.jobs.start(`Restore ${quoted(name)}`, (send) => send("POST", `/classes/${id}/restore`)).ended;
  return html`<${Notice} tone="warn" text=${text}><${Button} symbol="rotate-ccw" onClick=${restore}>Restore<//><//>`;
}

function Photos({ query, ...props }) {
  const project = useProject();
  const loaded = useLoad(() => getAll(project.path("/images"), query));
  return html`
    <${Loaded} from=${loaded}>
      ${({ items }) => html`<${Galleries} items=${items} ...${props} />`}
    <//>
  `;
}

function Galleries({ items, roles, suspects }) {
  const project = useProject();
  const suspectById = new Map(suspects.map((each) => [each.image_id, each]));
  const photos = roles
    .flatMap((wanted) => items.filter(({ role }) => role === wanted))
    .map((photo) => ({ ...photo, suspect: suspectById.get(photo.id) }));
  const selection = useSelection(photos.map(({ id }) => id));
  const suspected = photos.filter(({ suspect }) => suspect);

  const tile = (photo) => html`
    <li key=${photo.id} class=${classNames("selectable", selection.has(photo.id) && "selected")}>
      <button
        type="button"
        class="tile"
        aria-label=${photo.filename}
        title=${photo.suspect ? `${photo.filename}: ${suspicionOf(project, photo.suspect)}` : photo.filename}
        onClick=${() => openDialog(PhotoDialog, { photos, start: photos.indexOf(photo) })}
      >
        <${StoredPicture} id=${photo.id} />
        ${
          photo.suspect
            ? html`<${Badge} tone="bad">Suspect<//>`
            : photo.role !== "test" &&
              !photo.learned && html`<${Badge} tone="warn">Unused<//>`
        }
      </button>
      <input
        type="checkbox"
        aria-label="Select ${photo.filename}"
        checked=${selection.has(photo.id)}
        onClick=${(event) => selection.toggle(photo.id, event.shiftKey)}
      />
    </li>
  `;

  function gallery(role) {
    const [title, subtitle] = GALLERIES[role];
    const own = photos.filter((photo) => photo.role === role);
    const selectAll = html`
      <${Button} kind="quiet" onClick=${() => selection.add(own.map(({ id }) => id))}>Select all<//>
    `;
    return html`
      <${Card} key=${role} title=${title} subtitle=${subtitle} actions=${own.length > 1 && selectAll}>
        ${
          own.length
            ? html`<${Portioned} class="tiles small" items=${own}>${tile}<//>`
            : html`<p class="none">None yet</p>`
        }
      <//>
    `;
  }

  const clear = () => selection.set([]);
  const edit = (Edit) => () =>
    openDialog(Edit, { photos: photos.filter(({ id }) => selection.has(id)), onDone: clear });
  return html`
    ${roles.map(gallery)}
    ${
      suspected.length > 0 &&
      html`
        <${Notice} tone="warn" text="Probably misfiled: ${count(suspected.length, "photo")} of this class.">
          <${Button} onClick=${() => openDialog(PhotoDialog, { photos: suspected })}>Review<//>
        <//>
      `
    }
    ${
      selection.ids.length > 0 &&
      html`
        <div class="action-bar" role="toolbar" aria-label="Selected photos">
          <strong>${selection.ids.length} selected</strong>
          <${Button} symbol="folder-input" onClick=${edit(MovePhotos)}>Move<//>
          <${Button} symbol="trash" onClick=${edit(DeletePhotos)}>Delete<//>
          <${IconButton} symbol="x" label="Select none" onClick=${clear} />
        </div>
      `
    }
  `;
}
