// Key entry.

import { forgetKey, storeKey } from "../api.js";
import { html, useLayoutEffect, useRef, useState } from "../preact.js";
import { identify } from "../state/caller.js";
import { useBusy } from "../state/hooks.js";
import { Brand } from "../ui/brand.js";
import { Button, Field, Notice } from "../ui/parts.js";

export function SignIn() {
  const [key, remember] = [useRef(), useRef()];
  const [problem, setProblem] = useState(null);
  const [isBusy, run] = useBusy();
  useLayoutEffect(() => key.current.focus(), []);

  async function tryKey() {
    storeKey(key.current.value.trim(), remember.current.checked);
    try {
      await identify();
    } catch (error) {
      forgetKey();
      setProblem(error.status === 401 ? "The service does not know this key, or it was revoked." : error.message);
    }
  }

  function onSubmit(event) {
    event.preventDefault();
    run(tryKey);
  }

  return html`
    <main class="gate">
      <form class="card stack" onSubmit=${onSubmit}>
        <${Brand} />
        <div>
          <h1>Enter your key</h1>
          <p class="muted">This service lets in only those who have one.</p>
        </div>
        <${Field}
          label="API key"
          hint="Ask your administrator. The first key is GMIE_API_KEY, or was printed at the first start."
        >
          <input ref=${key} type="password" required pattern="[ -~]+" autocomplete="current-password" />
        <//>
        <label class="check">
          <input ref=${remember} type="checkbox" />
          Remember it on this device
        </label>
        ${problem && html`<${Notice} tone="bad" role="alert" text=${problem} />`}
        <${Button} type="submit" kind="primary" busy=${isBusy}>Sign in<//>
      </form>
    </main>
  `;
}
