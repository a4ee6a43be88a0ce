// When an archive can be read in two ways, the service asks. These are the answers.

import { listed } from "../format.js";
import { html, useState } from "../preact.js";
import { useProject } from "../state/project.js";
import { Button, Field, Select } from "./parts.js";

const LEVELS = { leaf: "The innermost folders", top: "The outermost folders" };
const ENCODINGS = {
  cp949: "Korean",
  cp932: "Japanese",
  gbk: "Chinese, simplified",
  cp950: "Chinese, traditional",
  cp866: "Cyrillic ZIP",
  cp1251: "Cyrillic spreadsheet",
  cp850: "Western European ZIP",
  cp1252: "Western European spreadsheet",
  cp852: "Central European ZIP",
  cp857: "Turkish ZIP",
  cp1250: "Central European spreadsheet",
};

/** The task's `resend(fields)` sends the same archive with further form fields. */
export function ArchiveRemedy({ task }) {
  const project = useProject();
  const [encoding, setEncoding] = useState("cp949");
  const { code, problem } = task.refusal.value ?? {};
  function resend(fields) {
    project.jobs.dismiss(task);
    task.resend(fields);
  }
  const level = ([classes, label]) => html`
    <div key=${classes}>
      <${Button} onClick=${() => resend({ classes })}>${label}<//>
      <p class="hint">${listed(problem.examples?.[classes] ?? [])}</p>
    </div>
  `;
  if (code === "classes_needed")
    return html`
      <strong>Which are the classes?</strong>
      ${Object.entries(LEVELS).map(level)}
    `;
  if (code !== "encoding_needed") return null;
  return html`
    <${Field} label="Encoding of its names" hint="Choose the language of the PC that made it.">
      <${Select} options=${ENCODINGS} value=${encoding} onChoose=${setEncoding} />
    <//>
    <div class="actions"><${Button} onClick=${() => resend({ encoding })}>Send again<//></div>
  `;
}
