// Whether the service answers. It is asked every few seconds, since a frozen one refuses nothing.

import { pause, send } from "../api.js";
import { batch, signal } from "../preact.js";

const BEAT_MILLISECONDS = 3000;
const SILENT_MILLISECONDS = 6000;
const GIVEN_UP_MILLISECONDS = 30_000;
const SILENT = "The service does not answer.";

/** Why the service cannot be used just now, or null. */
export const outage = signal(null);

/** How often it has come back. What failed meanwhile depends on this, and so is tried again. */
export const recoveries = signal(0);

export async function watchConnection() {
  addEventListener("no-answer", () => (outage.value ??= SILENT));
  for (;;) {
    await pause(BEAT_MILLISECONDS);
    if (!document.hidden) await beat();
  }
}

async function beat() {
  const silence = setTimeout(() => (outage.value ??= SILENT), SILENT_MILLISECONDS);
  try {
    await send("GET", "health/ready", { timeout: GIVEN_UP_MILLISECONDS });
    batch(() => {
      if (outage.value) recoveries.value += 1;
      outage.value = null;
    });
  } catch (error) {
    outage.value = error.problem.title ? error.message : SILENT;
  } finally {
    clearTimeout(silence);
  }
}
