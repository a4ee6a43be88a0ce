// Accuracy: the active version's figures, their history, and what is confused with what.

import { download, get, getAll } from "../api.js";
import { h, refill } from "../dom.js";
import { accuracy, basis, count, isEstimate, percent } from "../format.js";
import { perProject, projectPath, state } from "../store.js";
import { badge, button, card, choice, heading, notice, teachFirst } from "../ui/parts.js";
import { confusionCards } from "./confusion.js";
import { historyChart } from "./history-chart.js";

const KINDS = { "": "Best available", holdout: "Measured", cross_validation: "Estimated" };
const openFilter = perProject(() => ({ kind: "" }));

export async function accuracyView({ signal }) {
  const subtitle = "Always on photos that the model did not learn from.";
  if (!state.project.active_version) {
    const empty = teachFirst("chart-line", "No accuracy yet", "Teach two classes to see how well it tells them apart.");
    return h(".view", heading("Accuracy", subtitle), empty);
  }
  const filter = openFilter();
  const content = h(".stack", await report(filter.kind, signal));
  async function chooseKind(kind) {
    filter.kind = kind;
    const parts = await report(kind, signal);
    if (filter.kind === kind) refill(content, parts);
  }
  return h(".view", heading("Accuracy", subtitle, choice("Kind of figure", KINDS, filter.kind, chooseKind)), content);
}

async function report(kind, signal) {
  const query = { evaluation: kind || null };
  const { items, summary } = await getAll(projectPath("/accuracy"), query);
  const active = items.find((row) => row.active);
  const confusion = active.accuracy != null && (await get(projectPath(`/versions/${active.version}/confusion`), query));
  const save = () => download(projectPath("/accuracy"), `${state.name}-accuracy.csv`, { query, accept: "text/csv" });
  return [
    figures(active, summary),
    caveat(active),
    items.some((row) => row.accuracy != null) &&
      card(
        "History",
        "Each point is a version. The band is its 95% interval.",
        button("CSV", { symbol: "download", onclick: save }),
        historyChart(items, signal),
      ),
    confusion && confusionCards(confusion),
  ];
}

function figures(row, summary) {
  const tile = (label, value, note, mark) =>
    h("li.card", h("p.muted", label, mark), h("strong", value), h("p.hint", note));
  const like = (value, evaluation = row.evaluation) => accuracy({ evaluation, accuracy: value });
  const range = row.interval ? `${percent(row.interval[0], 0)} to ${percent(row.interval[1], 0)}, ${basis(row)}` : "";
  return h(
    "ul.figures",
    tile("Accuracy", accuracy(row), range, isEstimate(row) ? badge("Estimate", "warn") : badge("Measured", "good")),
    tile("First classes", like(row.base_accuracy), "Those taught in the first session"),
    tile("Later classes", like(row.new_accuracy), `Harmonic mean with the first: ${percent(row.harmonic_mean)}`),
    tile(
      "Retention",
      like(summary.retention, summary.evaluation),
      `Now against the first version. Average ${percent(summary.average)}`,
    ),
  );
}

function caveat(row) {
  if (row.classes < 2) return notice("accent", "Accuracy needs at least two classes. Teach another.");
  if (row.accuracy == null) {
    return notice(
      "accent",
      isEstimate(row) ? "An estimate needs a class with at least two photos." : "No class has test photos yet.",
    );
  }
  if (isEstimate(row)) {
    return notice(
      "warn",
      "This is an estimate from the taught photos, and too high if they are much alike. Give every class test photos to measure.",
    );
  }
  const untested = row.classes - row.classes_evaluated;
  return untested > 0 && notice("warn", `Not scored, for lack of test photos: ${count(untested, "class")}.`);
}
