// The confusion matrix and the commonest mix-ups.

import { download } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count, percent } from "../format.js";
import { linkTo, projectPath, state } from "../store.js";
import { classInput } from "../ui/class-input.js";
import { button, card, meter } from "../ui/parts.js";
import { classPicture } from "../ui/pictures.js";

const MATRIX_CLASSES = 16;
const LISTED = 6;

export function confusionCards({ version, evaluation, classes, cells }) {
  const mistakes = cells.filter(({ actual, predicted }) => actual !== predicted).sort((a, b) => b.count - a.count);
  const isExcerpt = classes.length > MATRIX_CLASSES;
  const grid = h(".matrix", { tabindex: 0, role: "group", "aria-label": "Confusion matrix" });
  function draw(name) {
    const focus = classes.findIndex((each) => each.name === name);
    const shown = isExcerpt ? excerpt(classes, mistakes, focus) : [...classes.keys()];
    fill(grid, matrix(classes, cells, shown));
  }
  const options = { query: { evaluation }, accept: "text/csv" };
  const save = () =>
    download(projectPath(`/versions/${version}/confusion`), `${state.name}-v${version}-confusion.csv`, options);
  const search = { type: "search", placeholder: "Start from a class", "aria-label": "Start from a class" };
  const source = evaluation === "holdout" ? "Test photos" : "Estimate: taught photos";
  const scope = `The ${MATRIX_CLASSES} most confused of ${count(classes.length, "class")}. The CSV has them all.`;
  draw();
  return h(
    ".split",
    card(
      "Confusion matrix",
      `${source} by what they show (rows) and what they were called (columns).`,
      [
        isExcerpt && classInput({ ...search, oninput: ({ target }) => draw(target.value) }),
        button("CSV", { symbol: "download", onclick: save }),
      ],
      grid,
      isExcerpt && h("p.hint", scope),
    ),
    h(".stack", mixUps(classes, mistakes), weakest(classes)),
  );
}

/** Indexes of the classes in the worst mix-ups, those of class `focus` first, so that pairs lie side by side. */
function excerpt(classes, mistakes, focus) {
  const own = mistakes.filter(({ actual, predicted }) => actual === focus || predicted === focus);
  const pairs = [...own, ...mistakes].flatMap(({ actual, predicted }) => [actual, predicted]);
  return [...new Set([...(focus < 0 ? [] : [focus]), ...pairs, ...classes.keys()])].slice(0, MATRIX_CLASSES);
}

function matrix(classes, cells, shown) {
  const counts = new Map(cells.map((cell) => [`${cell.actual} ${cell.predicted}`, cell.count]));
  function cell(actual, predicted) {
    const number = counts.get(`${actual} ${predicted}`);
    if (!number) return h("td");
    const share = number / classes[actual].images;
    const title = `${classes[actual].name} called ${classes[predicted].name}: ${number} of ${classes[actual].images}`;
    const tone = `${actual === predicted ? "right" : "wrong"} ${share > 0.6 ? "strong" : ""}`;
    return h("td", { class: tone, title, style: { "--share": share } }, String(number));
  }
  const label = (scope, index) =>
    h("th", { scope, title: classes[index].name }, h("span.clipped", classes[index].name));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        h("td"),
        shown.map((index) => label("col", index)),
      ),
    ),
    h(
      "tbody",
      shown.map((actual) =>
        h(
          "tr",
          label("row", actual),
          shown.map((predicted) => cell(actual, predicted)),
        ),
      ),
    ),
  );
}

const classLink = ({ class_id, name }) => h("a.clipped", { href: linkTo("classes", class_id), title: name }, name);

function mixUps(classes, mistakes) {
  function row({ actual, predicted, count: number }) {
    const [from, to] = [classes[actual], classes[predicted]];
    return h(
      "li",
      h(".pair", classPicture(from.class_id), classPicture(to.class_id)),
      h(
        "div",
        classLink(from),
        h("p.hint", icon("corner-down-right"), h("span.hidden-label", "was called"), classLink(to)),
      ),
      h("span.figure", `${number} of ${from.images}`),
    );
  }
  const list = mistakes.length
    ? h("ul.rows", mistakes.slice(0, LISTED).map(row))
    : h("p.none", "No photo was given the wrong class");
  return card("Commonest mix-ups", "", null, list);
}

function weakest(classes) {
  const weak = classes.filter(({ recall }) => recall != null && recall < 1).sort((a, b) => a.recall - b.recall);
  const row = (each) =>
    h(
      "li",
      classPicture(each.class_id),
      h("div", classLink(each), meter(each.recall)),
      h("span.figure", percent(each.recall, 0)),
    );
  return (
    weak.length &&
    card("Weakest classes", "More varied photos help these most.", null, h("ul.rows", weak.slice(0, LISTED).map(row)))
  );
}
