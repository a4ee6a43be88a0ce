// Accuracy: the active version's figures, their history, what is confused with what, and how it does in the field.

import { download, get, getAll } from "../../api.js";
import { accuracy, basis, count, isEstimate, percent, range, served, servedInterval } from "../../format.js";
import { html, signal } from "../../preact.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { Badge, Button, Card, Choice, Figure, Heading, Loaded, Notice, TeachFirst } from "../../ui/parts.js";
import { UpgradeNotice } from "../settings/backbone.js";
import { ConfusionCards } from "./confusion.js";
import { DriftNotice, FieldCard } from "./field.js";
import { HistoryChart } from "./history-chart.js";

const KINDS = { "": "Best available", holdout: "Measured", cross_validation: "Estimated" };

class Filter {
  kind = signal("");
}

export function AccuracyView() {
  const project = useProject();
  const { kind } = project.kept(Filter);
  const isTaught = project.info.active_version != null;
  const choice = html`
    <${Choice}
      label="Kind of figure"
      options=${KINDS}
      value=${kind.value}
      onChoose=${(chosen) => (kind.value = chosen)}
    />
  `;
  return html`
    <div class="view">
      <${Heading} title="Accuracy" subtitle="Always on photos that the model did not learn from.">
        ${isTaught && choice}
      <//>
      ${
        isTaught
          ? html`<${Report} evaluation=${kind.value || null} />`
          : html`
              <${TeachFirst}
                symbol="chart-line"
                title="No accuracy yet"
                text="Teach two classes to see how well it tells them apart."
              />
            `
      }
    </div>
  `;
}

async function load(project, query) {
  const [{ items, summary }, field] = await Promise.all([
    getAll(project.path("/accuracy"), query),
    get(project.path("/field")),
  ]);
  const row = items.find(({ active }) => active);
  const confusion = row.accuracy != null && (await get(project.path(`/versions/${row.version}/confusion`), query));
  return { query, items, summary, row, confusion, field };
}

function Report({ evaluation }) {
  const project = useProject();
  const loaded = useLoad(() => load(project, { evaluation }), [evaluation]);
  function content({ query, items, summary, row, confusion, field }) {
    const save = () =>
      download(project.path("/accuracy"), `${project.name}-accuracy.csv`, { query, accept: "text/csv" });
    const actions = html`<${Button} symbol="download" onClick=${save}>CSV<//>`;
    return html`
      <${Figures} row=${row} summary=${summary} />
      <${DriftNotice} drift=${field.drift} />
      ${caveats(row).map(
        ([tone, text]) => html`<${Notice} key=${text} tone=${tone} text=${text} />`,
      )}
      <${UpgradeNotice} />
      ${
        items.some((each) => served(each) != null) &&
        html`
          <${Card} title="History" subtitle="Each point is a version. The band is its 95% interval." actions=${actions}>
            <${HistoryChart} rows=${items} />
          <//>
        `
      }
      ${confusion && html`<${ConfusionCards} confusion=${confusion} />`}
      <${FieldCard} field=${field} />
    `;
  }
  return html`<${Loaded} from=${loaded} keep>${content}<//>`;
}

function Figures({ row, summary }) {
  const interval = servedInterval(row);
  const unknown = row.unknown_rate == null ? "" : `, as ${percent(row.unknown_rate)} are`;
  return html`
    <ul class="figures">
      <${Figure} label="Named rightly" value=${accuracy(row)} note=${interval && `${range(interval)}, ${basis(row)}`}>
        ${
          isEstimate(row)
            ? html`<${Badge} tone="warn">Estimate<//>`
            : html`<${Badge} tone="good">Measured<//>`
        }
      <//>
      <${Figure}
        label="Ranked first"
        value=${accuracy(row, row.accuracy)}
        note="Also counts a photo that is called unknown${unknown}"
      />
      <${Figure}
        label="First classes"
        value=${accuracy(row, row.base_accuracy)}
        note="Later ones ${percent(row.new_accuracy)}, harmonic mean ${percent(row.harmonic_mean)}"
      />
      <${Figure}
        label="Retention"
        value=${accuracy(summary, summary.retention)}
        note="Now against the first version. Average ${percent(summary.average)}"
      />
    </ul>
  `;
}

/** Pairs [tone, text] of what the figures do not say by themselves. */
function caveats(row) {
  const { classes, one_scene_classes: oneScene, copies } = row;
  const [isScored, untested] = [served(row) != null, classes - row.classes_evaluated];
  const changed = "Classes or photos were changed after this version was made";
  const unscored = isEstimate(row)
    ? "An estimate needs a class with at least two photos."
    : "No class has test photos yet.";
  return [
    row.outdated && ["warn", `${changed}. It now answers with ${count(row.served_classes, "class")}.`],
    classes < 2 && ["accent", "Accuracy needs at least two classes. Teach another."],
    classes > 1 && !isScored && !oneScene && ["accent", unscored],
    isScored &&
      isEstimate(row) && [
        "accent",
        "This is an estimate from the taught photos. Give every class test photos to measure.",
      ],
    isScored &&
      !isEstimate(row) &&
      untested > 0 && ["warn", `Not scored, for lack of test photos: ${count(untested, "class")}.`],
    oneScene > 0 && [
      "warn",
      `Not estimated, as all their photos are of one scene: ${count(oneScene, "class")}. Add a photo from elsewhere.`,
    ],
    copies > 0 && ["warn", `Left out, as copies of taught photos: ${count(copies, "test photo")}.`],
  ].filter(Boolean);
}
