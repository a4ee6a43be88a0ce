// The project's settings, and this browser's.

import { call, forgetKey } from "../api.js";
import { fill, h } from "../dom.js";
import { quoted } from "../format.js";
import { managesProjects, may, projectPath, refresh, state } from "../store.js";
import { setTheme, theme } from "../theme.js";
import { ask } from "../ui/dialog.js";
import { button, card, choice, field, heading } from "../ui/parts.js";
import { toast } from "../ui/tray.js";
import { askForFirstKey, keysCard } from "./keys.js";

const THEMES = { system: "System", light: "Light", dark: "Dark" };

export async function settingsView() {
  return h(
    ".view.narrow",
    heading("Settings", `Project ${quoted(state.name)}, on the backbone ${state.project.backbone}`),
    answersCard(),
    may("admin") && !state.caller.open && (await keysCard()),
    browserCard(),
    managesProjects() &&
      card(
        "Delete this project",
        "Its classes, photos and versions are erased for good.",
        button("Delete project", { symbol: "trash", onclick: askToDelete }),
      ),
  );
}

const setting = (title, text, ...controls) =>
  h(".setting", h("div", h("strong", title), h("p.muted", text)), h("div", controls));

function answersCard() {
  const { strictness, max_accuracy_loss: loss } = state.project;
  const disabled = !may("admin");
  const reading = h("output.figure");
  const showReading = () => fill(reading, slider.valueAsNumber.toFixed(2));
  const slider = h("input", {
    type: "range",
    "aria-label": "Strictness",
    min: 0,
    max: 1,
    step: 0.01,
    value: strictness,
    disabled,
    oninput: showReading,
  });
  const limit = h("input", {
    type: "number",
    "aria-label": "Largest allowed loss",
    min: 0,
    max: 100,
    step: "any",
    placeholder: "No limit",
    disabled,
  });
  if (loss != null) limit.value = Number((loss * 100).toPrecision(10));
  showReading();

  async function save() {
    if (!form.checkValidity()) return;
    const body = {
      strictness: slider.valueAsNumber,
      max_accuracy_loss: limit.value ? limit.valueAsNumber / 100 : null,
    };
    await call("PATCH", projectPath(), { body });
    await refresh();
    toast("The settings are saved.");
  }

  const form = h(
    "form.card.stack",
    { onsubmit: (event) => event.preventDefault() },
    setting(
      "Strictness",
      "How readily a photo is called unknown. 0.50 is calibrated to your photos. It applies at once, to every version.",
      h(".joined", slider, reading),
      h(".scale.hint", h("span", "Always answer"), h("span", "Only close matches")),
    ),
    setting(
      "Largest allowed loss",
      "Teaching that costs the earlier classes more accuracy than this is saved as a version, but not activated.",
      h(".joined", limit, h("span.muted", "points")),
    ),
    h(
      ".actions.end.footer",
      disabled
        ? h("p.hint", "Changing these needs an admin key.")
        : button("Save", { type: "submit", kind: "primary", onclick: save }),
    ),
  );
  return form;
}

function browserCard() {
  const { open, role, project } = state.caller;
  function signOut() {
    forgetKey();
    location.reload();
  }
  return h(
    "section.card.stack",
    setting("Appearance", "For this browser.", choice("Appearance", THEMES, theme(), setTheme)),
    open
      ? setting(
          "Access",
          "Only this machine can reach the service, so it asks for no key.",
          button("Require a key", { symbol: "key-round", onclick: askForFirstKey }),
        )
      : setting(
          "Access",
          `Your key has the role ${quoted(role)} for ${project ? quoted(project) : "every project"}.`,
          button("Sign out", { symbol: "log-out", onclick: signOut }),
        ),
  );
}

function askToDelete() {
  ask({
    title: `Delete the project ${quoted(state.name)}?`,
    text: "Its classes, photos and versions are erased for good.",
    fields: field("Type its name to confirm", h("input", { name: "name", required: true, autocomplete: "off" })),
    confirm: "Delete",
    danger: true,
    async onSubmit({ name }) {
      if (name.trim() !== state.name) throw new Error(`That is not its name, ${quoted(state.name)}.`);
      await call("DELETE", projectPath());
      location.hash = "";
    },
  });
}
