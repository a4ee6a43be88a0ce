// How the project does in daily use.

import { count, moment, percent, range } from "../../format.js";
import { html } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { Badge, Button, Card, Figure, LinkButton, Meter, Notice } from "../../ui/parts.js";
import { Review } from "../inbox/review.js";

const DAYS_UNFOLDED = 7;

const dayOf = (day) => new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function DriftNotice({ drift: { detected, since } }) {
  const inbox = useProject().link("inbox");
  const text =
    `Since ${moment(since)} the photos sent to be classified look different from before, so more answers may be ` +
    "wrong. Check the camera and the light, or label some of the new photos.";
  return (
    detected && html`<${Notice} tone="bad" text=${text}><${LinkButton} href=${inbox}>Open the inbox<//><//>`
  );
}

export function FieldCard({ field: { items, summary } }) {
  const project = useProject();
  const { predictions, accuracy, interval, sampled, reviewed } = summary;
  const days = items.toReversed();
  const busiest = Math.max(...items.map((day) => day.predictions));

  function spotCheck() {
    project.kept(Review).order.value = "random";
    location.hash = project.link("inbox");
  }

  function note() {
    if (accuracy != null) return `${range(interval)}, on ${count(reviewed, "random photo")} that you labelled`;
    if (sampled) return `Label the spot check to measure it: ${reviewed} of ${sampled} are done.`;
    return project.info.capture === "off" ? "Turn on capture in Settings to measure it." : "No photo was sampled yet.";
  }

  const row = (day) => html`
    <tr key=${day.day}>
      <th scope="row">
        ${dayOf(day.day)}
        ${day.drift && html`<${Badge} tone="bad">Drift<//>`}
      </th>
      <td>
        <div class="joined">
          <${Meter} fraction=${day.predictions / busiest} />
          ${day.predictions.toLocaleString("en")}
        </div>
      </td>
      <td>${percent(day.unknown_rate, 0)}</td>
      <td>${percent(day.mean_confidence, 0)}</td>
      <td>${percent(day.accuracy, 0)}</td>
    </tr>
  `;
  const table = (rows) => html`
    <table class="days">
      <thead>
        <tr>
          ${["Day", "Photos", "Unknown", "Sure", "Right"].map(
            (title) => html`<th scope="col">${title}</th>`,
          )}
        </tr>
      </thead>
      <tbody>${rows.map(row)}</tbody>
    </table>
  `;
  const figures = html`
    <div class="stack">
      <ul class="figures">
        <${Figure} label="Right in the field" value=${percent(accuracy)} note=${note()} />
        <${Figure} label="Photos" value=${predictions.toLocaleString("en")} note="Sent to be classified" />
        <${Figure} label="Unknown" value=${percent(summary.unknown_rate)} note="Given no class" />
        <${Figure} label="Mean confidence" value=${percent(summary.mean_confidence, 0)} note="In the first class" />
      </ul>
      ${table(days.slice(0, DAYS_UNFOLDED))}
      ${
        days.length > DAYS_UNFOLDED &&
        html`
          <details>
            <summary>Earlier days</summary>
            ${table(days.slice(DAYS_UNFOLDED))}
          </details>
        `
      }
    </div>
  `;
  return html`
    <${Card}
      title="In the field"
      subtitle="The last 30 days. Photos tried on this page are not counted."
      actions=${sampled > reviewed && html`<${Button} symbol="inbox" onClick=${spotCheck}>Spot check<//>`}
    >
      ${
        predictions
          ? figures
          : html`<p class="none">No program has sent a photo yet</p>`
      }
    <//>
  `;
}
