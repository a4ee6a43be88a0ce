// The part of every photo that the project looks at.

import { percent } from "../../format.js";
import { html, useRef, useState } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { Ask, ask, openDialog } from "../../ui/dialog.js";
import { PickButton } from "../../ui/intake.js";
import { Activity, JobCard } from "../../ui/job-card.js";
import { Button, Card, Field } from "../../ui/parts.js";
import { LocalPicture, RegionBox, StoredPicture } from "../../ui/pictures.js";

const EDGES = ["Left", "Top", "Right", "Bottom"];
const RELEARNED = "The stored photos are learned again as a new version. They are kept whole.";

export function RegionCard() {
  const project = useProject();
  const { region } = project.info;
  const span = (from, to) => `${percent(from, 0)} to ${percent(to, 0)}`;
  const subtitle = region
    ? `It looks only at ${span(region[0], region[2])} across and ${span(region[1], region[3])} down each photo.`
    : "It looks at the whole photo. If a fixed camera sees the thing small, draw a box around that place.";
  const remove = () =>
    ask({
      title: "Look at the whole photo again?",
      text: RELEARNED,
      confirm: "Remove the region",
      onSubmit: () =>
        project.jobs.submit("Remove the region", "POST", "/region", { region: null }, { place: "region" }),
    });
  const actions = html`
    ${region && html`<${Button} onClick=${remove}>Whole photo<//>`}
    <${Button} symbol="crop" onClick=${() => openDialog(RegionDialog, { place: "region" })}>Draw a region<//>
  `;
  const hasJobs = project.jobs.at("region").length > 0;
  return html`
    <${Card} title="Region" subtitle=${subtitle} actions=${actions}>
      ${hasJobs && html`<${Activity} place="region" />`}
    <//>
  `;
}

/** Drawn on `file`, or else on a taught photo. The job is shown at `place`. */
export function RegionDialog({ file: given, place, close }) {
  const project = useProject();
  const [file, setFile] = useState(given);
  const [edges, setEdges] = useState((project.info.region ?? [0, 0, 1, 1]).map(toPercent));
  const [trial, setTrial] = useState(null);
  const corner = useRef(null);
  const region = edges.map((edge) => Math.round(edge * 10) / 1000);
  const cover = project.classes.find(({ cover_image_id: id }) => id)?.cover_image_id;

  function pointOf({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((part) =>
      toPercent(Math.min(Math.max(part, 0), 1)),
    );
  }

  function onPointerDown(event) {
    event.currentTarget.setPointerCapture(event.pointerId);
    corner.current = pointOf(event);
  }

  function onPointerMove(event) {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const [[x0, y0], [x1, y1]] = [corner.current, pointOf(event)];
    if (x0 !== x1 && y0 !== y1) setEdges([Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)]);
  }

  function compare() {
    const title = `Compare the region ${edges.join(", ")}`;
    project.jobs.dismiss(trial);
    setTrial(
      project.jobs.start(title, (send) => send("POST", "/region", { region }), { place: "trial", dryRun: true }),
    );
  }

  function onSubmit() {
    if (region[0] >= region[2] || region[1] >= region[3])
      throw new Error("Left must be less than right, and top less than bottom.");
    return project.jobs.submit("Change the region", "POST", "/region", { region }, { place });
  }

  const edge = (label, index) => html`
    <${Field} label="${label}, %">
      <input
        type="number"
        ...${{ min: 0, max: 100, step: 0.1, required: true, value: edges[index] }}
        onInput=${({ target }) => setEdges(edges.with(index, target.value))}
      />
    <//>
  `;
  const text = `Drag a box over the part to look at, in every photo of this project. ${RELEARNED}`;
  return html`
    <${Ask} title="Draw a region" wide text=${text} confirm="Use this region" onSubmit=${onSubmit} close=${close}>
      <div class="backdrop low">
        <div
          class="frame drawable"
          tabindex="-1"
          data-first
          onPointerDown=${onPointerDown}
          onPointerMove=${onPointerMove}
        >
          ${
            file
              ? html`<${LocalPicture} file=${file} />`
              : html`<${StoredPicture} id=${cover} size=${1024} alt="A taught photo" />`
          }
          <${RegionBox} region=${region} />
        </div>
      </div>
      <div class="edges">${EDGES.map(edge)}</div>
      <div class="actions">
        <${PickButton} symbol="upload" onEntries=${([entry]) => setFile(entry?.file)}>Show another photo<//>
        <${Button} disabled=${!project.info.active_version} onClick=${compare}>Compare accuracy<//>
      </div>
      ${project.jobs.at("trial").includes(trial) && html`<${JobCard} key=${trial} task=${trial} />`}
    <//>
  `;
}

const toPercent = (fraction) => Math.round(fraction * 1000) / 10;
