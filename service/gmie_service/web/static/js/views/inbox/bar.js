// The bar under the inbox's grid: what to call the marked photos, and one "Learn" for the lot.

import { folded } from "../../format.js";
import { classNames, html } from "../../preact.js";
import { ClassInput } from "../../ui/class-input.js";
import { Button, IconButton } from "../../ui/parts.js";
import { NEGATIVE, REJECTED } from "./review.js";

const OFFERED = 4;

/** What `items` may be: what a till said, what the model finds likely, and then what was given last. */
export function likelyLabels(project, review, items) {
  const weights = new Map();
  for (const { class_id, probability } of items.flatMap(({ top = [] }) => top)) {
    if (project.classById(class_id)) weights.set(class_id, (weights.get(class_id) ?? 0) + probability);
  }
  const likely = [...weights].sort((a, b) => b[1] - a[1]).map(([classId]) => ({ classId }));
  const said = items.filter(({ feedback }) => feedback).map(({ feedback }) => review.labelNamed(feedback));
  const recent = review.recent.map(({ classId, name }) => ({ classId, name }));
  const byName = Map.groupBy([...said.slice(0, 1), ...likely.slice(0, OFFERED - 1), ...recent], (label) =>
    folded(review.nameOf(label)),
  );
  return items.length ? [...byName.values()].slice(0, OFFERED).map(([label]) => label) : [];
}

const Key = ({ name }) => html`<kbd aria-hidden="true">${name}</kbd>`;

export function LabelBar({ review, targets, marked, labels, rest, actions, nameInput }) {
  const [labelled, rejected] = review.outcome.map(({ length }) => length);
  const disabled = !targets.length;
  const canAccept = targets.some((item) => review.suggestionFor(item));

  function onSubmit(event) {
    event.preventDefault();
    const name = nameInput.current.value.trim();
    if (!name || disabled) return;
    nameInput.current.value = "";
    nameInput.current.blur();
    actions.give(review.labelNamed(name));
  }

  const offer = (label, index) => html`
    <${Button} key=${index} kind="offer" title=${review.nameOf(label)} onClick=${() => actions.give(label)}>
      <span class="clipped">${review.nameOf(label)}</span>
      <${Key} name=${index + 1} />
    <//>
  `;
  const onRole = ({ target }) => (review.role.value = target.checked ? "test" : "shot");
  const learn = [
    (labelled || !rejected) && `Learn ${labelled || ""}`,
    rejected && `${labelled ? "erase" : "Erase"} ${rejected}`,
  ];

  return html`
    <div class="action-bar labelling" role="toolbar" aria-label="Labelling">
      <form class=${classNames("actions", disabled && "idle")} onSubmit=${onSubmit}>
        <${Button} symbol="check" disabled=${!canAccept} onClick=${actions.accept}>
          Accept
          <${Key} name="↵" />
        <//>
        <div class="offers">${labels.map(offer)}</div>
        <${ClassInput} ref=${nameInput} placeholder="Class (L)" aria-label="Class name" enterkeyhint="done" />
        <${IconButton}
          kind="square"
          symbol="ban"
          label="None of these (N)"
          disabled=${disabled}
          onClick=${() => actions.give(NEGATIVE)}
        />
        <${IconButton}
          kind="square"
          symbol="trash"
          label="Reject (X)"
          disabled=${disabled}
          onClick=${() => actions.give(REJECTED)}
        />
        <${IconButton}
          kind="square"
          symbol="zoom-in"
          label="Enlarge (V)"
          disabled=${disabled}
          onClick=${actions.enlarge}
        />
      </form>
      <div class="actions">
        <p class="hint marked" role="status">
          ${
            marked > 0
              ? html`
                  <strong>${marked} marked</strong>
                  <${Button} kind="small" onClick=${actions.unmark}>Unmark<//>
                `
              : html`<span class="keys">Click or Space marks, Shift a range. Arrows move.</span>`
          }
        </p>
        <label class="check" title="Labels given from now on make test photos, which are never learned">
          <input type="checkbox" checked=${review.role.value === "test"} onChange=${onRole} />
          As test photos
        </label>
        <div class="actions finish">
          <${IconButton}
            kind="square"
            symbol="undo-2"
            label="Undo (Z)"
            disabled=${!review.canUndo}
            onClick=${() => review.undo()}
          />
          <${Button} disabled=${!rest} onClick=${actions.acceptRest}>
            Accept the other ${rest}
            <${Key} name="A" />
          <//>
          <${Button}
            kind="primary"
            symbol="sparkles"
            disabled=${!labelled && !rejected}
            onClick=${() => review.learn()}
          >
            ${learn.filter(Boolean).join(", ").trim()}
          <//>
        </div>
      </div>
    </div>
  `;
}
