// What became of a correction. It is told inside the answer's card, so that it covers nothing.

import { quoted } from "../../format.js";
import { html, useLayoutEffect, useRef } from "../../preact.js";
import { isHeldBack } from "../../state/jobs.js";
import { useProject } from "../../state/project.js";
import { Findings } from "../../ui/findings.js";
import { ActivateAnyway, stepOf } from "../../ui/job-card.js";
import { Button, Icon, LinkButton, Notice } from "../../ui/parts.js";

const isUnused = (project, job) => isHeldBack(job) && project.info.active_version < job.version;

/** "busy", "bad", "warn" or "good"; nothing for a photo that is not stored. */
export function toneOf(project, task) {
  if (!task) return null;
  if (task.isBusy) return "busy";
  if (task.failure) return "bad";
  if (isUnused(project, task.job.value)) return "warn";
  return task.verb === "Undone" ? null : "good";
}

export function Correction({ desk, photo }) {
  const project = useProject();
  const task = photo.correction.value;
  const [job, refusal, what] = [task.job.value, task.refusal.value, desk.describe(task.target)];
  const ref = useRef();
  useLayoutEffect(() => {
    if (task.isBusy) ref.current.scrollIntoView({ block: "nearest" });
  }, [task]);

  function content() {
    if (task.isBusy) {
      return html`
        <div class="notice busy">
          <${Icon} symbol="loader-circle" />
          <p>${stepOf(task)}</p>
        </div>
      `;
    }
    if (refusal?.code === "photo_elsewhere") {
      const { image_id, class_id, role } = refusal.problem;
      const text = `It is stored as ${desk.describe({ classId: class_id, role })}. Make it ${what}?`;
      const move = () => desk.move(photo, image_id, task.target);
      return html`<${Notice} tone="warn" text=${text}><${Button} onClick=${move}>Move it<//><//>`;
    }
    if (task.failure)
      return html`<${Notice} tone="bad" text=${task.failure} />`;
    if (task.verb === "Undone")
      return html`<${Notice} tone="accent" text="Undone: the photo is not stored." />`;
    const undo =
      job.image_ids.length > 0 && html`<${Button} symbol="undo-2" onClick=${() => desk.undo(photo)}>Undo<//>`;
    const findings = html`<${Findings} job=${job} />`;
    if (isUnused(project, job)) {
      const text = `Stored as ${what}, but held back by the loss limit: the answers have not changed.`;
      return html`
        <${Notice} tone="warn" text=${text}>
          <${ActivateAnyway} job=${job} />
          ${undo}
        <//>
        ${findings}
      `;
    }
    const place = task.target.role === "negative" ? "negatives" : (task.target.classId ?? job.class_ids[0]);
    const text = job.version == null ? `It was ${what} already.` : `${task.verb} as ${what}.`;
    return html`
      <${Notice} tone="accent" text=${text}>
        <${LinkButton} href=${project.link("classes", place)}>View<//>
        ${undo}
      <//>
      ${findings}
    `;
  }

  return html`<div ref=${ref} class="stack outcome" role="status">${content()}</div>`;
}

/** Corrections of the other photos that did not take effect. */
export function OtherCorrections({ desk }) {
  const project = useProject();
  const troubles = { bad: "was not made", warn: "is held back" };
  return desk.photos.value.map((photo) => {
    const tone = toneOf(project, photo.correction.value);
    if (photo === desk.chosen.value || !troubles[tone]) return null;
    return html`
      <${Notice} key=${photo} tone=${tone} text="The correction of ${quoted(photo.file.name)} ${troubles[tone]}.">
        <${Button} onClick=${() => (desk.chosen.value = photo)}>Show<//>
      <//>
    `;
  });
}
