// The first three steps. They are shown until all are done.

import { classNames, html, signal } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { IconButton } from "../../ui/parts.js";

const STEPS = [
  ["Name it and add five photos", "A product, an animal, a part: whatever you need to tell apart."],
  ["Teach a second class", "Each is learned by itself, and the earlier ones are kept."],
  ["Classify a new photo", "See the answer and the reason for it. Correct it with one click."],
];
const TITLES = ["Start by teaching your first class", "Now teach a second class", "Now try it on a new photo"];

/** The service does not know who has tried Classify, so this browser remembers it. */
export class FirstSteps {
  #item;
  #state;

  constructor(project) {
    this.#item = `gmie.steps ${project.key}`;
    this.#state = signal(localStorage.getItem(this.#item));
  }

  /** Null, "classified" or "hidden". */
  get state() {
    return this.#state.value;
  }

  set state(state) {
    if (this.state !== "hidden") localStorage.setItem(this.#item, (this.#state.value = state));
  }
}

export function Welcome() {
  const project = useProject();
  const steps = project.kept(FirstSteps);
  const classes = project.activeClasses.length;
  const done = [classes > 0, classes > 1, steps.state === "classified"];
  const next = done.indexOf(false);
  if (next < 0 || steps.state === "hidden") return null;
  const step = ([title, text], index) => html`
    <li class=${classNames(done[index] && "done", index === next && "next")}>
      <strong>
        ${
          index === 2 && next === 2
            ? html`<a href=${project.link("classify")}>${title}</a>`
            : title
        }
      </strong>
      ${done[index] && html`<span class="hidden-label">Done</span>`}
      <p>${text}</p>
    </li>
  `;
  return html`
    <section class="welcome">
      <h2>${TITLES[next]}</h2>
      <ol>${STEPS.map(step)}</ol>
      ${
        next > 0 &&
        html`<${IconButton} symbol="x" label="Hide these steps" onClick=${() => (steps.state = "hidden")} />`
      }
    </section>
  `;
}
