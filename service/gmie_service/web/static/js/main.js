// Starts the page: first who the caller is, then the view that the address names.

import { html, render } from "./preact.js";
import { caller, identify } from "./state/caller.js";
import { watchConnection } from "./state/connection.js";
import { useLoad } from "./state/hooks.js";
import { setTheme, theme } from "./theme.js";
import { Trouble } from "./ui/parts.js";
import { toast } from "./ui/toasts.js";
import { Shell } from "./views/shell.js";
import { SignIn } from "./views/sign-in.js";

function Door() {
  const { error, reload } = useLoad(identify);
  if (error?.status === 401)
    return html`<${SignIn} />`;
  return (
    error && html`<${Trouble} error=${error} onRetry=${reload} />`
  );
}

const App = () => html`<${caller.value ? Shell : Door} />`;

addEventListener("unhandledrejection", (event) => {
  if (event.reason.problem) event.preventDefault(); // A refusal is no fault of the page.
  toast(event.reason.message, "bad", { untilRecovery: event.reason.isPassing });
});
// A file that misses its target must not replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

setTheme(theme.value);
render(
  html`<${App} />`,
  document.getElementById("app"),
);
watchConnection();
