// Issuing and revoking API keys.

import { call, getAll, storeKey } from "../api.js";
import { h, refill } from "../dom.js";
import { moment, quoted } from "../format.js";
import { managesProjects, state } from "../store.js";
import { ask, openDialog } from "../ui/dialog.js";
import { badge, button, card, field } from "../ui/parts.js";

const ROLES = {
  predict: "Predict: classify only",
  teach: "Teach: also teach, mend and roll back",
  admin: "Admin: also settings and keys",
};

export async function keysCard() {
  const list = h("div");
  async function load() {
    const { items } = await getAll("v1/keys");
    const keys = items.filter(({ revoked, project }) => !revoked && [null, state.name].includes(project));
    refill(
      list,
      keys.length
        ? h(
            "ul.rows",
            keys.map((key) => keyRow(key, load)),
          )
        : h("p.none", "None issued"),
    );
  }
  await load();
  const issue = button("New key", { symbol: "key-round", onclick: () => askForKey(load) });
  return card("Keys", "Give each till, camera or colleague its own.", issue, list);
}

function keyRow({ id, label, role, project, created_at }, onRevoked) {
  const name = label || id;
  const revoke = () =>
    ask({
      title: `Revoke ${quoted(name)}?`,
      text: "Whatever uses this key is locked out at once.",
      confirm: "Revoke",
      danger: true,
      onSubmit: () => call("DELETE", `v1/keys/${id}`).then(onRevoked),
    });
  return h(
    "li",
    h("div", h("strong.clipped", name), h("p.hint", `${project ?? "Every project"} · ${moment(created_at)}`)),
    badge(role, "accent"),
    button("Revoke", { "aria-label": `Revoke ${name}`, onclick: revoke }),
  );
}

function askForKey(onIssued) {
  const roles = Object.entries(ROLES).map(([value, text]) => h("option", { value }, text));
  ask({
    title: "New key",
    fields: [
      field("Label", h("input", { name: "label", placeholder: "Till 3", maxlength: 200 })),
      field("Role", h("select", { name: "role" }, roles)),
      managesProjects() && h("label.check", h("input", { type: "checkbox", name: "everywhere" }), "For every project"),
    ],
    confirm: "Create",
    async onSubmit({ label, role, everywhere }) {
      const { key } = await call("POST", "v1/keys", { body: { label, role, project: everywhere ? null : state.name } });
      await onIssued();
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
      showKey(key).addEventListener("close", () => location.reload());
    },
  });
}

function showKey(key) {
  const secret = h("input.secret", { value: key, readonly: true, onfocus: () => secret.select() });
  const dialog = openDialog("Copy the key now", field("Key", secret, "The service cannot show it again."));
  secret.focus();
  return dialog;
}
