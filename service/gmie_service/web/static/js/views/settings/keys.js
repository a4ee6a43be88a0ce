// Issuing and revoking API keys.

import { call, getAll, storeKey } from "../../api.js";
import { moment, quoted } from "../../format.js";
import { html } from "../../preact.js";
import { caller, identify, managesProjects } from "../../state/caller.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Secret, ask, openDialog } from "../../ui/dialog.js";
import { Badge, Button, Card, Field, Loaded, Select } from "../../ui/parts.js";

const ROLES = {
  predict: "Predict: classify only",
  teach: "Teach: also teach, mend and roll back",
  admin: "Admin: also settings and keys",
};

const nameOf = ({ label }) => label || "Unnamed key";
const isOwn = ({ id }) => id === caller.value.key_id;
const showKey = (secret) => openDialog(Secret, { title: "Copy the key now", label: "Key", secret });

export function KeysCard() {
  const { name } = useProject();
  const loaded = useLoad(() => getAll("v1/keys"));
  const row = (key) => html`
    <li key=${key.id}>
      <div>
        <strong class="clipped">${nameOf(key)}</strong>
        <p class="hint">
          ${key.project ?? "Every project"} · ${moment(key.created_at)}${isOwn(key) && " · In use here"}
        </p>
      </div>
      <${Badge} tone="accent">${key.role}<//>
      <${Button} aria-label="Revoke ${nameOf(key)}" onClick=${() => askToRevoke(key, loaded.reload)}>Revoke<//>
    </li>
  `;
  function content({ items }) {
    const keys = items.filter(({ revoked, project }) => !revoked && [null, name].includes(project));
    return keys.length
      ? html`<ul class="rows">${keys.map(row)}</ul>`
      : html`<p class="none">None issued</p>`;
  }
  const issue = html`<${Button} symbol="key-round" onClick=${() => askForKey(name, loaded.reload)}>New key<//>`;
  return html`
    <${Card} title="Keys" subtitle="Give each till, camera or colleague its own." actions=${issue}>
      <${Loaded} from=${loaded}>${content}<//>
    <//>
  `;
}

function askToRevoke(key, onRevoked) {
  const own = isOwn(key) ? " This browser uses it, so you will need another key to get back in." : "";
  ask({
    title: `Revoke ${quoted(nameOf(key))}?`,
    text: `Whatever uses this key is locked out at once.${own}`,
    confirm: "Revoke",
    danger: true,
    onSubmit: () => call("DELETE", `v1/keys/${key.id}`).then(onRevoked),
  });
}

function askForKey(projectName, onIssued) {
  ask({
    title: "New key",
    fields: html`
      <${Field} label="Label"><input name="label" placeholder="Till 3" maxlength="200" /><//>
      <${Field} label="Role"><${Select} name="role" options=${ROLES} /><//>
      ${
        managesProjects() &&
        html`
          <label class="check">
            <input type="checkbox" name="everywhere" />
            For every project
          </label>
        `
      }
    `,
    confirm: "Create",
    async onSubmit({ label, role, everywhere }) {
      const { key } = await call("POST", "v1/keys", {
        body: { label, role, project: everywhere ? null : projectName },
      });
      onIssued();
      showKey(key);
    },
  });
}

/** The first key closes an open service, so this browser keeps it. */
export function askForFirstKey() {
  ask({
    title: "Require a key?",
    text: "You get an administrator’s key. From then on every request needs a key, also from this machine.",
    confirm: "Create my key",
    async onSubmit() {
      const { key } = await call("POST", "v1/keys", { body: { label: "Administrator", role: "admin" } });
      storeKey(key, true);
      showKey(key);
      await identify();
    },
  });
}
