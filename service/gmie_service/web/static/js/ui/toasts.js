// Short messages that float over every view.

import { html, signal } from "../preact.js";
import { recoveries } from "../state/connection.js";
import { Icon, IconButton } from "./parts.js";

const SHOWN_MILLISECONDS = 5000;
const toasts = signal([]);

const remove = (isGone) => (toasts.value = toasts.value.filter((each) => !isGone(each)));

/** Good news goes by itself. Bad news stays until it is dismissed or, with `untilRecovery`, the service is back. */
export function toast(message, tone = "good", { untilRecovery = false } = {}) {
  const added = { message, tone, lastRecovery: untilRecovery ? recoveries.value : Infinity };
  toasts.value = [added, ...toasts.value.filter((each) => each.message !== message)];
  if (tone === "good") setTimeout(() => remove((each) => each === added), SHOWN_MILLISECONDS);
}

export const clearToasts = () => (toasts.value = []);

export const Toasts = () =>
  toasts.value
    .filter(({ lastRecovery }) => recoveries.value <= lastRecovery)
    .map(
      ({ message, tone }) => html`
        <div key=${message} class="job ${tone}" role=${tone === "good" ? "status" : "alert"}>
          <div class="job-head">
            <${Icon} symbol=${tone === "good" ? "circle-check" : "circle-alert"} />
            <p>${message}</p>
            <${IconButton} symbol="x" label="Dismiss" onClick=${() => remove((each) => each.message === message)} />
          </div>
        </div>
      `,
    );
