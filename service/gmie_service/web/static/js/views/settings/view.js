// The project's settings, and this browser's.

import { call } from "../../api.js";
import { quoted } from "../../format.js";
import { html, useRef, useState } from "../../preact.js";
import { caller, managesProjects, may, signOut } from "../../state/caller.js";
import { readProjects } from "../../state/place.js";
import { useProject } from "../../state/project.js";
import { setTheme, theme } from "../../theme.js";
import { ask } from "../../ui/dialog.js";
import { Button, Card, Choice, Field, Heading, Setting } from "../../ui/parts.js";
import { toast } from "../../ui/toasts.js";
import { BackboneCard } from "./backbone.js";
import { KeysCard, askForFirstKey } from "./keys.js";
import { RegionCard } from "./region.js";
import { WebhooksCard } from "./webhooks.js";

const THEMES = { system: "System", light: "Light", dark: "Dark" };
const CAPTURES = { off: "Off", uncertain: "Uncertain", all: "All" };
const ERASED = "Its classes, photos, versions, inbox and webhooks are erased for good, and its keys stop working.";

export function SettingsView() {
  const project = useProject();
  const erase = html`<${Button} symbol="trash" onClick=${() => askToDelete(project)}>Delete project<//>`;
  return html`
    <div class="view narrow">
      <${Heading} title="Settings" subtitle="Project ${quoted(project.name)}" />
      <${AnswersCard} />
      ${
        may("admin") &&
        html`
          <${BackboneCard} />
          <${RegionCard} />
          <${WebhooksCard} />
        `
      }
      ${
        may("admin") &&
        !caller.value.open && html`<${KeysCard} />`
      }
      <${BrowserCard} />
      ${managesProjects() && html`<${Card} title="Delete this project" subtitle=${ERASED} actions=${erase} />`}
    </div>
  `;
}

/** Holds and sends only what was edited. The rest follows the project, so a change made elsewhere is never reverted. */
function AnswersCard() {
  const project = useProject();
  const form = useRef();
  const [edits, setEdits] = useState({});
  const { info } = project;
  const loss = info.max_accuracy_loss == null ? "" : String(Number((info.max_accuracy_loss * 100).toPrecision(10)));
  const { strictness = info.strictness, points = loss, capture = info.capture } = edits;
  const edit = (name, value) => setEdits((before) => ({ ...before, [name]: value }));

  async function save() {
    if (!form.current.checkValidity()) return;
    const { points: limit, ...body } = edits;
    if (limit !== undefined) body.max_accuracy_loss = limit ? limit / 100 : null;
    await project.change("PATCH", "", body);
    setEdits((now) => Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== edits[name])));
    toast("The settings are saved.");
  }

  return html`
    <form ref=${form} class="card stack" onSubmit=${(event) => event.preventDefault()}>
      <fieldset class="stack" disabled=${!may("admin")}>
        <${Setting}
          title="Strictness"
          text="How readily a photo is called unknown. 0.50 is calibrated to your photos. It applies at once, to every version."
        >
          <div class="joined">
            <input
              type="range"
              aria-label="Strictness"
              ...${{ min: 0, max: 1, step: 0.01, value: strictness }}
              onInput=${({ target }) => edit("strictness", target.valueAsNumber)}
            />
            <output class="figure">${strictness.toFixed(2)}</output>
          </div>
          <div class="scale hint">
            <span>Always answer</span>
            <span>Only close matches</span>
          </div>
        <//>
        <${Setting}
          title="Largest allowed loss"
          text="Teaching that costs the earlier classes more accuracy than this is saved as a version, but not activated."
        >
          <div class="joined">
            <input
              type="number"
              aria-label="Largest allowed loss"
              placeholder="No limit"
              ...${{ min: 0, max: 100, step: "any", value: points }}
              onInput=${({ target }) => edit("points", target.value)}
            />
            <span class="muted">points</span>
          </div>
        <//>
        <${Setting}
          title="Capture"
          text="Which of the photos that programs send to be classified are kept in the inbox. “Uncertain” also keeps a small random share, to measure accuracy."
        >
          <${Choice}
            label="Capture"
            options=${CAPTURES}
            value=${capture}
            onChoose=${(chosen) => edit("capture", chosen)}
          />
        <//>
      </fieldset>
      <div class="actions end footer">
        ${
          may("admin")
            ? html`<${Button} type="submit" kind="primary" onClick=${save}>Save<//>`
            : html`<p class="hint">Changing these needs an admin key.</p>`
        }
      </div>
    </form>
  `;
}

function BrowserCard() {
  const { open, role, project } = caller.value;
  const access = open
    ? "Only this machine can reach the service, so it asks for no key."
    : `Your key has the role ${quoted(role)} for ${project ? quoted(project) : "every project"}.`;
  return html`
    <section class="card stack">
      <${Setting} title="Appearance" text="For this browser.">
        <${Choice} label="Appearance" options=${THEMES} value=${theme.value} onChoose=${setTheme} />
      <//>
      <${Setting} title="Access" text=${access}>
        ${
          open
            ? html`<${Button} symbol="key-round" onClick=${askForFirstKey}>Require a key<//>`
            : html`<${Button} symbol="log-out" onClick=${signOut}>Sign out<//>`
        }
      <//>
    </section>
  `;
}

function askToDelete(project) {
  ask({
    title: `Delete the project ${quoted(project.name)}?`,
    text: ERASED,
    fields: html`<${Field} label="Type its name to confirm"><input name="name" required autocomplete="off" /><//>`,
    confirm: "Delete",
    danger: true,
    async onSubmit({ name }) {
      if (name.trim() !== project.name) throw new Error(`That is not its name, ${quoted(project.name)}.`);
      await call("DELETE", project.path());
      await readProjects();
      location.hash = "";
    },
  });
}
