// The browser asks before the page is left with work that the service does not have yet.

const checks = new Set();

export const warnWhile = (isUnsaved) => checks.add(isUnsaved);

/** Starts the page anew without asking. Nothing that it held survives. */
export function restart() {
  checks.clear();
  location.reload();
}

addEventListener("beforeunload", (event) => [...checks].some((check) => check()) && event.preventDefault());
