// The inbox's grid. An action applies to the marked photos or, if there are none, to the one in focus.

import { count, percent, quoted } from "../../format.js";
import { classNames, html, useRef, useState } from "../../preact.js";
import { useEvent, useSelection } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Dialog, isDialogOpen, openDialog } from "../../ui/dialog.js";
import { Button, Card, Icon } from "../../ui/parts.js";
import { StoredPicture } from "../../ui/pictures.js";
import { LabelBar, likelyLabels } from "./bar.js";
import { NEGATIVE, REJECTED } from "./review.js";

const SHOWN_OF_A_GROUP = 24;

export function Board({ review, sections: listed, children }) {
  const project = useProject();
  const [board, nameInput] = [useRef(), useRef()];
  const [cursor, setCursor] = useState(null);
  const [unfolded, setUnfolded] = useState({});
  const decisions = review.decisions.value;
  const sections = listed
    .map(({ group, items: all }) => {
      const [key, items] = [all[0]?.id, all.filter(({ id }) => !review.sent.value.has(id))];
      return { key, group, items, shown: group ? items.slice(0, unfolded[key] ?? SHOWN_OF_A_GROUP) : items };
    })
    .filter(({ items }) => items.length);
  const [items, shown] = [sections.flatMap((each) => each.items), sections.flatMap((each) => each.shown)];
  const selection = useSelection(items.map(({ id }) => id));
  const current = shown.find(({ id }) => id === cursor);
  const targets = selection.ids.length ? items.filter(({ id }) => selection.has(id)) : current ? [current] : [];
  const isOpen = (item) => !decisions.has(item.id) && review.suggestionFor(item);
  const rest = shown.filter(isOpen);
  const labels = likelyLabels(project, review, targets);

  const tiles = () => [...board.current.querySelectorAll("[role=option]")];
  const focus = (item, options) => tiles()[shown.indexOf(item)]?.focus(options);

  /** Goes on to the next photo that is still undecided, so that one key a photo is enough. */
  function act(decide) {
    decide();
    const next = shown.slice(shown.indexOf(current) + 1).find(({ id }) => !review.decisions.value.has(id));
    if (selection.ids.length || !next) focus(current, { preventScroll: true });
    else focus(next);
    selection.set([]);
  }

  const actions = {
    accept: () => act(() => review.accept(targets)),
    give: (decision) => act(() => review.decide(targets.map(({ id }) => [id, decision]))),
    acceptRest: () => review.accept(rest.filter(({ id }) => !selection.has(id))),
    enlarge: () => targets.length > 0 && openDialog(Enlarged, { item: current ?? targets[0] }),
    unmark: () => selection.set([]),
  };

  function move(key, isMarking) {
    const all = tiles();
    const from = shown.indexOf(current);
    const to = from < 0 ? 0 : neighbour(all, from, key);
    all[to]?.focus();
    if (isMarking && from >= 0)
      selection.add(shown.slice(Math.min(from, to), Math.max(from, to) + 1).map(({ id }) => id));
  }

  function commandFor({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
    const isOnControl = target.matches("a, button, input, summary");
    const markAll = () => selection.set(shown.filter(({ id }) => !decisions.has(id)).map(({ id }) => id));
    if (ctrlKey || metaKey) return { z: () => review.undo(), a: markAll }[key];
    if (altKey || (isOnControl && ["Enter", " "].includes(key))) return null;
    if (key.startsWith("Arrow")) return !target.matches("[type=radio]") && (() => move(key, shiftKey));
    if (labels[key - 1]) return () => actions.give(labels[key - 1]);
    const reject = () => actions.give(REJECTED);
    return {
      enter: actions.accept,
      " ": () => current && selection.toggle(current.id, shiftKey),
      escape: actions.unmark,
      a: actions.acceptRest,
      l: () => nameInput.current.focus(),
      n: () => actions.give(NEGATIVE),
      x: reject,
      delete: reject,
      v: actions.enlarge,
      z: () => review.undo(),
    }[key.toLowerCase()];
  }

  useEvent("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=radio], [type=checkbox]), select, textarea");
    if (isTyping && event.key === "Escape") focus(current ?? shown[0], { preventScroll: true });
    const command = !isTyping && !isDialogOpen() && commandFor(event);
    if (!command) return;
    event.preventDefault();
    command();
  });

  const tile = (item) => html`
    <li
      key=${item.id}
      role="option"
      class=${classNames("tile", decisions.get(item.id)?.role)}
      title=${item.filename}
      tabindex=${item === (current ?? shown[0]) ? 0 : -1}
      aria-selected=${selection.has(item.id)}
      onFocus=${() => setCursor(item.id)}
      onClick=${(event) => selection.toggle(item.id, event.shiftKey)}
    >
      <${StoredPicture} id=${item.id} among="inbox" />
      <${Caption} review=${review} item=${item} decision=${decisions.get(item.id)} />
    </li>
  `;

  function section({ key, group, items: own, shown: visible }) {
    const grid = html`
      <ul key=${key} class="tiles small" role="listbox" aria-label="Photos" aria-multiselectable="true">
        ${visible.map(tile)}
      </ul>
    `;
    if (!group) return grid;
    const suggestion = review.suggestionFor(group);
    const open = own.filter(({ id }) => !decisions.has(id));
    function nameThem() {
      selection.set((open.length ? open : own).map(({ id }) => id));
      nameInput.current.focus();
    }
    const buttons = html`
      <${Button} kind=${suggestion ? null : "primary"} onClick=${nameThem}>${suggestion ? "Relabel" : "Name them"}<//>
      ${
        suggestion &&
        html`
          <${Button} symbol="check" disabled=${!open.length} onClick=${() => review.accept(open)}>
            Accept ${open.length}
          <//>
        `
      }
    `;
    const title = suggestion ? `Probably ${quoted(review.nameOf(suggestion))}` : "A new class?";
    const unfold = () => setUnfolded({ ...unfolded, [key]: visible.length * 5 });
    return html`
      <${Card} key=${key} title=${title} subtitle=${count(own.length, "photo")} actions=${buttons}>
        ${grid}
        ${own.length > visible.length && html`<${Button} kind="centred" onClick=${unfold}>Show more of them<//>`}
      <//>
    `;
  }

  const marked = selection.ids.length;
  return html`
    <div ref=${board} class="stack board">
      ${
        sections.length
          ? sections.map(section)
          : html`<p class="none">No photo here</p>`
      }
      ${children}
    </div>
    <${LabelBar}
      ...${{ review, targets, marked, labels, actions, nameInput }}
      rest=${rest.filter(({ id }) => !selection.has(id)).length}
    />
  `;
}

/** The index of the tile that an arrow key leads to. Rows are found by where the tiles lie. */
function neighbour(tiles, from, key) {
  const sign = ["ArrowRight", "ArrowDown"].includes(key) ? 1 : -1;
  if (["ArrowRight", "ArrowLeft"].includes(key)) return tiles[from + sign] ? from + sign : from;
  const boxes = tiles.map((tile) => tile.getBoundingClientRect());
  const ahead = (box) => sign * (box.top - boxes[from].top);
  const cost = (box) =>
    ahead(box) > box.height / 2 ? 100 * ahead(box) + Math.abs(box.left - boxes[from].left) : Infinity;
  return boxes.reduce((best, box, index) => (cost(box) < cost(boxes[best]) ? index : best), from);
}

function Caption({ review, item, decision }) {
  const caption = (symbol, text, note) => html`
    <span class="tile-caption">
      ${symbol && html`<${Icon} symbol=${symbol} />`}
      <span class="clipped" title=${text}>${text}</span>
      <span class="figure">${note}</span>
    </span>
  `;
  if (decision?.role === REJECTED.role) return caption("trash", "Rejected");
  if (decision?.role === NEGATIVE.role) return caption("ban", "None of these");
  if (decision) return caption("check", review.nameOf(decision), decision.role === "test" ? "test" : null);
  if (item.feedback) return caption("message-square", item.feedback, "said");
  const suggestion = review.suggestionFor(item);
  if (!suggestion) return caption(null, item.unknown ? "Unknown" : "Unlabelled");
  return caption(null, `${review.nameOf(suggestion)}?`, item.confidence == null ? null : percent(item.confidence, 0));
}

const Enlarged = ({ item: { id, filename = "Photo" }, close }) => html`
  <${Dialog} title=${filename} wide close=${close}>
    <div class="backdrop">
      <div class="frame"><${StoredPicture} id=${id} among="inbox" size=${1024} alt=${filename} /></div>
    </div>
  <//>
`;
