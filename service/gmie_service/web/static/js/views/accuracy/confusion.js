// The confusion matrix, the commonest mix-ups, and the photos behind them.

import { download, getAll } from "../../api.js";
import { count, matching, percent, quoted } from "../../format.js";
import { classNames, html, useState } from "../../preact.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { ClassLink, ClassSearch } from "../../ui/class-input.js";
import { Dialog, openDialog } from "../../ui/dialog.js";
import { Badge, Button, Card, Icon, Loaded, Meter, Portioned } from "../../ui/parts.js";
import { ClassPicture, StoredPicture } from "../../ui/pictures.js";
import { PhotoDialog, suspicionOf } from "../classes/photo.js";
import { useSuspects } from "../classes/view.js";

const MATRIX_CLASSES = 16;
const LISTED = 6;

export function ConfusionCards({ confusion: { version, evaluation, classes, cells } }) {
  const project = useProject();
  const [search, setSearch] = useState("");
  const mistakes = cells.filter(({ actual, predicted }) => actual !== predicted).sort((a, b) => b.count - a.count);
  const isExcerpt = classes.length > MATRIX_CLASSES;
  const found = search.trim() ? matching(classes, search).map((each) => classes.indexOf(each)) : [];
  const shown = isExcerpt ? excerpt(classes, mistakes, found) : [...classes.keys()];
  const open = (actual, predicted) =>
    openDialog(CellPhotos, { version, evaluation, actual: classes[actual], predicted: classes[predicted] });

  const options = { query: { evaluation }, accept: "text/csv" };
  const save = () =>
    download(project.path(`/versions/${version}/confusion`), `${project.name}-v${version}-confusion.csv`, options);
  const actions = html`
    ${isExcerpt && html`<${ClassSearch} label="Start from a class" value=${search} onSearch=${setSearch} />`}
    <${Button} symbol="download" onClick=${save}>CSV<//>
  `;
  const source = evaluation === "holdout" ? "Test photos" : "Estimate: taught photos";
  const scope =
    search.trim() && !found.length
      ? "No class has that in its name."
      : `The ${MATRIX_CLASSES} most confused of ${count(classes.length, "class")}. The CSV has them all.`;
  return html`
    <div class="split">
      <${Card}
        title="Confusion matrix"
        subtitle="${source} by what they show (rows) and what they were called (columns). A cell opens its photos."
        actions=${actions}
      >
        <div class="matrix" tabindex="0" role="group" aria-label="Confusion matrix">
          <${Matrix} ...${{ classes, cells, shown, open }} />
        </div>
        ${isExcerpt && html`<p class="hint">${scope}</p>`}
      <//>
      <div class="stack">
        <${Suspects} />
        <${MixUps} ...${{ classes, mistakes, open }} />
        <${Weakest} classes=${classes} />
      </div>
    </div>
  `;
}

/** Indexes of the classes in the worst mix-ups, those `found` and theirs first, so that pairs lie side by side. */
function excerpt(classes, mistakes, found) {
  const own = mistakes.filter(({ actual, predicted }) => found.includes(actual) || found.includes(predicted));
  const pairs = [...own, ...mistakes].flatMap(({ actual, predicted }) => [actual, predicted]);
  return [...new Set([...found, ...pairs, ...classes.keys()])].slice(0, MATRIX_CLASSES);
}

function Matrix({ classes, cells, shown, open }) {
  const counts = new Map(cells.map((cell) => [`${cell.actual} ${cell.predicted}`, cell.count]));
  function cell(actual, predicted) {
    const number = counts.get(`${actual} ${predicted}`);
    if (!number)
      return html`<td />`;
    const share = number / classes[actual].images;
    const title = `${classes[actual].name} called ${classes[predicted].name}: ${number} of ${classes[actual].images}`;
    return html`
      <td
        class=${classNames(actual === predicted ? "right" : "wrong", share > 0.6 && "strong")}
        style=${{ "--share": share }}
      >
        <button type="button" title=${title} aria-label=${title} onClick=${() => open(actual, predicted)}>
          ${number}
        </button>
      </td>
    `;
  }
  function label(scope, index) {
    const { name, deleted } = classes[index];
    const text = deleted ? `${name} (gone)` : name;
    return html`
      <th scope=${scope} title=${text}><span class=${classNames("clipped", deleted && "gone")}>${text}</span></th>
    `;
  }
  const row = (actual) => html`
    <tr key=${actual}>${label("row", actual)}${shown.map((predicted) => cell(actual, predicted))}</tr>
  `;
  return html`
    <table>
      <thead>
        <tr>
          <td />
          ${shown.map((index) => label("col", index))}
        </tr>
      </thead>
      <tbody>${shown.map(row)}</tbody>
    </table>
  `;
}

/** Off the diagonal, the cell's mistakes. On it, the class's photos that were not taken for another. */
async function photosOfCell(project, { version, evaluation, actual, predicted }) {
  const { class_id } = actual;
  const query = { evaluation, class_id, predicted_class_id: actual === predicted ? null : predicted.class_id };
  const { items } = await getAll(project.path(`/versions/${version}/mistakes`), query);
  if (actual !== predicted) return items.map((mistake) => ({ ...mistake, id: mistake.image_id }));
  const mistakes = new Map(items.map((mistake) => [mistake.image_id, mistake]));
  const role = evaluation === "holdout" ? "test" : "shot";
  const stored = actual.deleted ? [] : (await getAll(project.path("/images"), { class_id, role })).items;
  return stored
    .filter(
      ({ id, learned }) =>
        (learned || role === "test") && (mistakes.get(id)?.predicted_class_id ?? class_id) === class_id,
    )
    .map((photo) => ({ ...photo, unknown: mistakes.has(photo.id) }));
}

function CellPhotos({ close, ...cell }) {
  const project = useProject();
  const loaded = useLoad(() => photosOfCell(project, cell));
  function content(all) {
    const photos = all.filter(({ role }) => role);
    const tile = (photo, start) => html`
      <li key=${photo.id}>
        <button
          type="button"
          class="tile"
          aria-label=${photo.filename}
          onClick=${() => openDialog(PhotoDialog, { photos, start })}
        >
          <${StoredPicture} id=${photo.id} />
          ${photo.unknown && html`<${Badge} tone="warn">Unknown<//>`}
        </button>
      </li>
    `;
    const isErased = photos.length < all.length || !all.length;
    return html`
      <div class="stack">
        <${Portioned} class="tiles small" items=${photos}>${tile}<//>
        ${isErased && html`<p class="none">Photos of this cell have been deleted or moved since.</p>`}
      </div>
    `;
  }
  const title = `${quoted(cell.actual.name)} called ${quoted(cell.predicted.name)}`;
  return html`<${Dialog} title=${title} wide close=${close}><${Loaded} from=${loaded}>${content}<//><//>`;
}

function Suspects() {
  const project = useProject();
  const photos = useSuspects().map((suspect) => ({ ...suspect, id: suspect.image_id, suspect }));
  const row = ({ id, class_id, suspect }) => html`
    <li key=${id}>
      <${StoredPicture} id=${id} />
      <div>
        <${ClassLink} id=${class_id} />
        <p class="hint"><span class="clipped">${suspicionOf(project, suspect)}</span></p>
      </div>
    </li>
  `;
  const review = html`<${Button} onClick=${() => openDialog(PhotoDialog, { photos })}>Review ${photos.length}<//>`;
  return (
    photos.length > 0 &&
    html`
      <${Card} title="Probably misfiled" actions=${review}>
        <ul class="rows">${photos.slice(0, LISTED / 2).map(row)}</ul>
      <//>
    `
  );
}

function MixUps({ classes, mistakes, open }) {
  function row({ actual, predicted, count: number }) {
    const [from, to] = [classes[actual], classes[predicted]];
    return html`
      <li key="${actual} ${predicted}">
        <div class="pair">
          <${ClassPicture} id=${from.class_id} />
          <${ClassPicture} id=${to.class_id} />
        </div>
        <div>
          <${ClassLink} id=${from.class_id} name=${from.name} />
          <p class="hint">
            <${Icon} symbol="corner-down-right" />
            <span class="hidden-label">was called</span>
            <${ClassLink} id=${to.class_id} name=${to.name} />
          </p>
        </div>
        <button type="button" class="link figure" onClick=${() => open(actual, predicted)}>
          ${number} of ${from.images}
        </button>
      </li>
    `;
  }
  return html`
    <${Card} title="Commonest mix-ups">
      ${
        mistakes.length
          ? html`<ul class="rows">${mistakes.slice(0, LISTED).map(row)}</ul>`
          : html`<p class="none">No photo was given the wrong class</p>`
      }
    <//>
  `;
}

function Weakest({ classes }) {
  const weak = classes.filter(({ recall }) => recall != null && recall < 1).sort((a, b) => a.recall - b.recall);
  const row = ({ class_id, name, recall }) => html`
    <li key=${class_id}>
      <${ClassPicture} id=${class_id} />
      <div>
        <${ClassLink} id=${class_id} name=${name} />
        <${Meter} fraction=${recall} />
      </div>
      <span class="figure">${percent(recall, 0)}</span>
    </li>
  `;
  return (
    weak.length > 0 &&
    html`
      <${Card} title="Weakest classes" subtitle="More varied photos help these most.">
        <ul class="rows">${weak.slice(0, LISTED).map(row)}</ul>
      <//>
    `
  );
}
