// One classified photo: the answer, its reasons, and the ways to correct it.

import { form } from "../api.js";
import { h, icon, refill } from "../dom.js";
import { percent, quoted } from "../format.js";
import { runJob } from "../jobs.js";
import { linkTo, may } from "../store.js";
import { classInput } from "../ui/class-input.js";
import { badge, button, card, choice, iconButton, meter, notice } from "../ui/parts.js";
import { classPicture, localPicture, storedPicture } from "../ui/pictures.js";

const ROLES = { shot: "Learn from it", test: "Keep as a test" };
const SURE = 0.8;

export function stage(desk) {
  const item = desk.chosen;
  const grid = item.result?.explanation?.heat_map;
  const heat = grid && heatMap(grid);
  function onchange({ target }) {
    desk.showsHeat = target.checked;
    heat.hidden = !target.checked;
  }
  if (heat) heat.hidden = !desk.showsHeat;
  item.picture ??= localPicture(item.file);
  const toggle = h("input", {
    type: "checkbox",
    role: "switch",
    checked: desk.showsHeat,
    "data-key": "heat",
    onchange,
  });
  return h(
    "figure.card.stage",
    h(".backdrop", h(".frame", item.picture, heat)),
    h("figcaption", h("span.muted.clipped", item.file.name), heat && h("label.check", toggle, "What drove the answer")),
  );
}

/** Dims what did not matter and warms what did. The browser smooths the grid as it stretches it. */
function heatMap(grid) {
  const pixels = grid.flat().flatMap((heat) => {
    const [cold, warm] = [0.66 * Math.max(0, 1 - heat / 0.45), 0.4 * Math.max(0, (heat - 0.45) / 0.55)];
    return warm ? [255, 196, 40, 255 * warm] : [26, 18, 112, 255 * cold];
  });
  const canvas = h("canvas.heat", {
    width: grid[0].length,
    height: grid.length,
    role: "img",
    "aria-label": "Heat map",
  });
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), canvas.width), 0, 0);
  return canvas;
}

export function nearestPhotos({ result }) {
  const tile = ({ image_id, class_id, label, filename, similarity }) =>
    h(
      "li",
      h(
        "a",
        { href: linkTo("classes", class_id), title: filename },
        storedPicture(image_id),
        h("strong.clamped", label),
        h("span.hint", `similarity ${similarity.toFixed(2)}`),
      ),
    );
  const nearest = result?.explanation?.nearest;
  return nearest?.length && card("Nearest taught photos", "", null, h("ul.nearest", nearest.map(tile)));
}

/** A function that draws the chosen photo's answer into `element`. */
export function answerPanel(element, desk, onRetry) {
  // A newer answer may arrive while a name is being typed, so the form lasts as long as its photo is chosen.
  let [item, ownForm] = [null, null];

  /** `name` is null for a negative example. */
  async function correct(name) {
    const [corrected, images, role] = [item, item.file, desk.role];
    const what = name === null ? "a negative example" : `a ${role === "test" ? "test " : ""}photo of ${quoted(name)}`;
    const [path, fields] = name === null ? ["/negatives", { images }] : ["/corrections", { name, role, images }];
    const classes = linkTo("classes");
    const job = await runJob(`Add ${what}`, "POST", path, { body: form(fields) });
    if (!job) return;
    const link = h("a.button", { href: `${classes}/${job.class_ids[0] ?? "negatives"}` }, "View");
    corrected.correction = notice("accent", `Added as ${what}.`, link);
    if (corrected === desk.chosen) draw();
  }

  function content({ result, correction }) {
    if (!result) return h("p.muted.waiting", icon("loader-circle"), "Classifying");
    if (result.error) return notice("bad", result.error, button("Try again", { onclick: onRetry }));
    const mayCorrect = may("teach") && !correction;
    return [
      verdict(item),
      h(
        "ul.candidates",
        { class: result.unknown && "doubted" },
        result.top.map((each) => candidate(each, mayCorrect && correct)),
      ),
      correction,
      mayCorrect && ownForm,
    ];
  }

  function draw() {
    if (item !== desk.chosen) [item, ownForm] = [desk.chosen, correctionForm(desk, correct)];
    refill(element, content(item));
  }
  return draw;
}

function verdict({ result, version }) {
  const { unknown, label, confidence } = result;
  return h(
    ".verdict",
    { role: "status" },
    h("p.hint", `Answer of version ${version}`),
    h(
      ".verdict-line",
      h("h2", { class: unknown && "muted" }, unknown ? "Unknown" : label),
      unknown
        ? badge("No match", "warn")
        : badge(`${percent(confidence, 0)} sure`, confidence >= SURE ? "good" : "warn"),
    ),
    unknown && h("p.muted", "It is unlike every class, or like a negative example. These come nearest:"),
  );
}

function candidate({ class_id, label, probability }, correct) {
  return h(
    "li",
    classPicture(class_id),
    h("div", h("p", h("span.clipped", label), h("span.figure", percent(probability))), meter(probability)),
    correct && iconButton("check", `It is ${label}`, { kind: "square", onclick: () => correct(label) }),
  );
}

function correctionForm(desk, correct) {
  const name = classInput({
    required: true,
    placeholder: "Another or a new class",
    "aria-label": "Another or a new class",
  });
  const add = button("Add", { type: "submit", onclick: () => name.validity.valid && correct(name.value) });
  return h(
    "form.correction.stack",
    { onsubmit: (event) => event.preventDefault() },
    h("div", h("strong", "Correct it"), h("p.hint", "Tick the right class above, or name it here.")),
    h(".joined", name, add),
    h(
      ".actions.apart",
      choice("What to do with the photo", ROLES, desk.role, (role) => (desk.role = role)),
      button("None of these", { symbol: "ban", onclick: () => correct(null) }),
    ),
  );
}
