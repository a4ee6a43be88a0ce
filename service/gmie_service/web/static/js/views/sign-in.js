// Key entry.

import { forgetKey, get, storeKey } from "../api.js";
import { fill, h } from "../dom.js";
import { button, field, notice, whileBusy } from "../ui/parts.js";
import { brand } from "../ui/shell.js";

export function signIn(onSignedIn) {
  const key = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const problem = h("div", { role: "alert" });
  const submit = button("Sign in", { type: "submit", kind: "primary" });

  async function tryKey() {
    storeKey(key.value.trim(), remember.checked);
    try {
      await get("v1/me");
    } catch (error) {
      forgetKey();
      const reason = error.status === 401 ? "The service does not know this key, or it was revoked." : error.message;
      return fill(problem, notice("bad", reason));
    }
    await onSignedIn();
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, tryKey);
  }

  return h(
    "main.gate",
    h(
      "form.card.stack",
      { onsubmit },
      brand(),
      h("div", h("h1", "Enter your key"), h("p.muted", "This service lets in only those who have one.")),
      field(
        "API key",
        key,
        "Ask your administrator. The first key is GMIE_API_KEY, or was printed at the first start.",
      ),
      h("label.check", remember, "Remember it on this device"),
      problem,
      submit,
    ),
  );
}
