// One classified photo: the answer, and the ways to correct it.

import { percent } from "../../format.js";
import { classNames, html } from "../../preact.js";
import { may } from "../../state/caller.js";
import { useProject } from "../../state/project.js";
import { ClassInput } from "../../ui/class-input.js";
import { Badge, Button, Choice, Facts, Icon, IconButton, Meter, Notice } from "../../ui/parts.js";
import { ClassPicture } from "../../ui/pictures.js";
import { labelOf, verdictOf } from "../../ui/prediction.js";
import { Correction, OtherCorrections } from "./correction.js";

const ROLES = { shot: "Learn from it", test: "Keep as a test" };
const SURE = 0.8;

export function Answer({ desk, photo }) {
  const project = useProject();
  const [result, task] = [photo.result.value, photo.correction.value];

  const candidate = (each) => html`
    <li key=${each.class_id}>
      <${ClassPicture} id=${each.class_id} />
      <div>
        <p>
          <span class="clipped">${labelOf(project, each)}</span>
          <span class="figure">${percent(each.probability)}</span>
        </p>
        <${Meter} fraction=${each.probability} />
      </div>
      ${
        may("teach") &&
        html`
          <${IconButton}
            kind="square"
            symbol="check"
            label="It is ${labelOf(project, each)}"
            disabled=${task?.isBusy}
            onClick=${() => desk.correct(photo, { classId: each.class_id, role: desk.role.value })}
          />
        `
      }
    </li>
  `;

  function content() {
    if (!result)
      return html`
        <p class="muted waiting">
          <${Icon} symbol="loader-circle" />
          Classifying
        </p>
      `;
    if (result.error) {
      return html`
        <${Notice} tone="bad" text=${result.error}><${Button} onClick=${() => desk.retry()}>Try again<//><//>
      `;
    }
    return html`
      <${Verdict} result=${result} />
      <ul class=${classNames("candidates", result.unknown && "doubted")}>${result.top.map(candidate)}</ul>
      ${may("teach") && html`<${CorrectionForm} desk=${desk} photo=${photo} isBusy=${task?.isBusy} />`}
    `;
  }

  return html`
    <section class="card answer">
      ${content()}
      ${task && html`<${Correction} desk=${desk} photo=${photo} />`}
      <${OtherCorrections} desk=${desk} />
    </section>
  `;
}

function Verdict({ result }) {
  const project = useProject();
  const { version, unknown, confidence, group, group_confidence: groupConfidence, top } = result;
  const details = unknown
    ? {}
    : {
        ...(group && { Group: `${group}, ${percent(groupConfidence, 0)} sure` }),
        ...project.classById(top[0].class_id)?.metadata,
      };
  const sureness = unknown ? "No match" : `${percent(confidence, 0)} sure`;
  return html`
    <div class="verdict" role="status">
      <p class="hint">Answer of version ${version}</p>
      <div class="verdict-line">
        <h2 class=${classNames(unknown && "muted")}>${verdictOf(project, result)}</h2>
        <${Badge} tone=${!unknown && confidence >= SURE ? "good" : "warn"}>${sureness}<//>
      </div>
      ${unknown && html`<p class="muted">It is unlike every class, or like a negative example. These come nearest:</p>`}
      ${Object.keys(details).length > 0 && html`<${Facts} pairs=${details} />`}
    </div>
  `;
}

function CorrectionForm({ desk, photo, isBusy }) {
  const project = useProject();
  function onSubmit(event) {
    event.preventDefault();
    const name = event.target.elements.name.value.trim();
    const classId = project.classNamed(name)?.id;
    desk.correct(photo, { ...(classId ? { classId } : { name }), role: desk.role.value });
  }
  const chooseRole = (role) => (desk.role.value = role);
  const label = "Another or a new class";
  return html`
    <form class="correction stack" onSubmit=${onSubmit}>
      <div>
        <strong>Correct it</strong>
        <p class="hint">Tick the right class above, or name it here.</p>
      </div>
      <div class="joined">
        <${ClassInput} required placeholder=${label} aria-label=${label} />
        <${Button} type="submit" disabled=${isBusy}>Add<//>
      </div>
      <div class="actions apart">
        <${Choice} label="What to do with the photo" options=${ROLES} value=${desk.role.value} onChoose=${chooseRole} />
        <${Button} symbol="ban" disabled=${isBusy} onClick=${() => desk.correct(photo, { role: "negative" })}>
          None of these
        <//>
      </div>
    </form>
  `;
}
