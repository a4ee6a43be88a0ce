// Every class as a thumbnail.

import { download, getAll } from "../../api.js";
import { count, folded } from "../../format.js";
import { html, signal } from "../../preact.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Badge, EmptyState, Heading, IconButton, LinkButton, Portioned, TeachFirst } from "../../ui/parts.js";
import { ClassPicture } from "../../ui/pictures.js";

class Search {
  text = signal("");
}

/** The photos that are probably misfiled, worst first. None until they are known. */
export function useSuspects(classId) {
  const project = useProject();
  const load = () => project.info.active_version && getAll(project.path("/suspects"), { class_id: classId });
  return useLoad(load, [classId]).data?.items ?? [];
}

export function ClassesView() {
  const project = useProject();
  const { classes } = project;
  const { text } = project.kept(Search);
  const suspects = Map.groupBy(useSuspects(), ({ class_id }) => class_id);
  const found = classes.filter(({ name, group }) => folded(`${name}\n${group ?? ""}`).includes(folded(text.value)));
  const photos = classes.reduce((sum, { images, test_images }) => sum + images + test_images, 0);
  const tile = (item) => html`<${Tile} key=${item.id} item=${item} suspects=${suspects.get(item.id)?.length} />`;

  function content() {
    if (!classes.length) {
      const hint = "Each class that you teach appears here with its photos.";
      return html`<${TeachFirst} symbol="layout-grid" title="No classes yet" text=${hint} />`;
    }
    if (!found.length)
      return html`<${EmptyState} symbol="search" title="No class has that in its name" />`;
    return html`<${Portioned} key=${text.value} class="tiles" items=${found}>${tile}<//>`;
  }

  const hasClasses = classes.length > 0;
  const onInput = ({ target }) => (text.value = target.value);
  const save = () => download(project.path("/dataset"), `${project.name}.zip`);
  return html`
    <div class="view">
      <${Heading}
        title="Classes"
        subtitle=${hasClasses && `${count(classes.length, "class")}, ${count(photos, "photo")}`}
      >
        ${
          hasClasses &&
          html`
            <input
              type="search"
              placeholder="Find a class"
              aria-label="Find a class"
              value=${text.value}
              onInput=${onInput}
            />
          `
        }
        <${LinkButton} symbol="ban" href=${project.link("classes", "negatives")}>Negative examples<//>
        ${
          hasClasses &&
          html`<${IconButton} kind="square" symbol="download" label="Download the data set" onClick=${save} />`
        }
      <//>
      ${content()}
    </div>
  `;
}

export const photoCounts = ({ images, test_images }) =>
  count(images, "photo") + (test_images ? ` · ${count(test_images, "test")}` : "");

function Tile({ item, suspects }) {
  const { id, name, group, status, unused_images: unused } = item;
  function mark() {
    if (status === "pending")
      return html`<${Badge} tone="accent">Learning<//>`;
    if (status === "inactive")
      return html`<${Badge} tone="warn">Not in use<//>`;
    if (suspects)
      return html`<${Badge} tone="bad">${count(suspects, "suspect")}<//>`;
    return (
      unused > 0 && html`<${Badge} tone="warn">${unused} unused<//>`
    );
  }
  return html`
    <li>
      <a class="tile ${status}" href=${useProject().link("classes", id)} title=${name}>
        <${ClassPicture} id=${id} />
        <div class="tile-text">
          <strong class="clamped">${name}</strong>
          ${group && html`<span class="hint clipped">${group}</span>`}
          <span class="hint">${photoCounts(item)}</span>
        </div>
        ${mark()}
      </a>
    </li>
  `;
}
