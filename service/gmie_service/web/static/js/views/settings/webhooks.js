// Addresses that the service calls when something happens.

import { call, getAll } from "../../api.js";
import { count, moment } from "../../format.js";
import { html } from "../../preact.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Secret, ask, openDialog } from "../../ui/dialog.js";
import { Badge, Button, Card, Field, Loaded } from "../../ui/parts.js";

const EVENTS = {
  "job.finished": "A job ends",
  "version.activated": "A version is activated",
  "drift.detected": "The photos drift",
};

export function WebhooksCard() {
  const project = useProject();
  const loaded = useLoad(() => getAll(project.path("/webhooks")));

  function row(webhook) {
    const { id, url, events, last_error: error, last_delivered_at: delivered } = webhook;
    const state = error ?? (delivered ? `Last called ${moment(delivered)}` : "Not called yet");
    return html`
      <li key=${id}>
        <div>
          <strong class="clipped" title=${url}>${url}</strong>
          <p class="hint">${[...events.map((event) => EVENTS[event]), state].join(" · ")}</p>
        </div>
        ${error && html`<${Badge} tone="bad">Failing<//>`}
        <${Button} aria-label="Remove ${url}" onClick=${() => askToRemove(project, webhook)}>Remove<//>
      </li>
    `;
  }

  const add = html`<${Button} symbol="webhook" onClick=${() => askForWebhook(project, loaded.reload)}>New webhook<//>`;
  return html`
    <${Card} title="Webhooks" subtitle="Tell another program when something happens here." actions=${add}>
      <${Loaded} from=${loaded}>
        ${({ items }) =>
          items.length
            ? html`<ul class="rows">${items.map(row)}</ul>`
            : html`<p class="none">None set</p>`}
      <//>
    <//>
  `;
}

function askForWebhook(project, onAdded) {
  const box = ([event, text]) => html`
    <label class="check">
      <input type="checkbox" name=${event} defaultChecked />
      ${text}
    </label>
  `;
  ask({
    title: "New webhook",
    fields: html`
      <${Field} label="Address"><input name="url" type="url" required placeholder="https://example.com/gmie" /><//>
      <fieldset class="field">
        <legend>Call it when</legend>
        ${Object.entries(EVENTS).map(box)}
      </fieldset>
    `,
    confirm: "Create",
    async onSubmit({ url, ...ticked }) {
      const events = Object.keys(ticked);
      if (!events.length) throw new Error("Tick at least one event.");
      const { secret } = await call("POST", project.path("/webhooks"), { body: { url, events } });
      onAdded();
      openDialog(Secret, { title: "Copy the secret now", label: "Secret that signs each call", secret });
    },
  });
}

function askToRemove(project, { id, url, waiting }) {
  ask({
    title: "Remove the webhook?",
    text: `${url} is no longer called.${waiting ? ` Not delivered yet, and dropped too: ${count(waiting, "call")}.` : ""}`,
    confirm: "Remove",
    danger: true,
    onSubmit: () => project.change("DELETE", `/webhooks/${id}`),
  });
}
