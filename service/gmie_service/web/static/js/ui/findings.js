// A job's warnings, those about the model first, each beside the photos that it is about.

import { mayBePhoto } from "../files.js";
import { count } from "../format.js";
import { html } from "../preact.js";
import { useProject } from "../state/project.js";
import { Button, Portioned } from "./parts.js";
import { ClassPicture, LocalPicture, StoredPicture } from "./pictures.js";

const SHOWN = 4;
const ABOUT_FILES = ["skipped", "duplicate"];

/** `sent` are the entries that were sent, in their order. A dry run stores none, so its warnings show them. */
export function Findings({ job, sent = [], draft }) {
  if (!job.findings.length) return null;
  const isAboutFile = ({ kind }) => ABOUT_FILES.includes(kind);
  const findings = job.findings.toSorted((a, b) => isAboutFile(a) - isAboutFile(b));
  function row(finding) {
    // Loose files may share a name, and are told apart by their position. Paths in an archive are unique.
    const entry = sent[finding.file_index] ?? sent.find(({ path }) => path === finding.filename);
    return html`<${Finding} finding=${finding} entry=${job.dry_run && entry} draft=${draft} />`;
  }
  return html`
    <ul class="findings">${findings.slice(0, SHOWN).map(row)}</ul>
    ${
      findings.length > SHOWN &&
      html`
        <details>
          <summary>${count(findings.length - SHOWN, "more warning")}</summary>
          <${Portioned} class="findings" items=${findings.slice(SHOWN)}>${row}<//>
        </details>
      `
    }
  `;
}

function Finding({ finding: { message, image_id, class_ids }, entry, draft }) {
  const project = useProject();
  const known = class_ids.map((id) => project.classById(id)).filter(Boolean);
  const link = ({ id, name }, picture) => html`
    <a href=${project.link("classes", id)} aria-label=${name}>${picture}</a>
  `;

  function evidence() {
    if (entry)
      return (
        mayBePhoto(entry) && html`<${LocalPicture} file=${entry.file} />`
      );
    if (image_id && known.length)
      return link(
        known[0],
        html`<${StoredPicture} id=${image_id} />`,
      );
    return known.slice(0, 2).map((each) =>
      link(
        each,
        html`<${ClassPicture} id=${each.id} />`,
      ),
    );
  }

  function remedy() {
    if (!draft.holds(entry))
      return html`<p class="hint">No longer among the chosen photos.</p>`;
    const leaveOut = () => draft.remove([entry]);
    return html`<${Button} kind="small" aria-label="Leave out ${entry.path}" onClick=${leaveOut}>Leave out<//>`;
  }

  return html`
    <li>
      <div class="evidence">${evidence()}</div>
      <div>
        <p>${message}</p>
        ${entry && draft && remedy()}
      </div>
    </li>
  `;
}
