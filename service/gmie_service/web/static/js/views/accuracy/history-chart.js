// Accuracy by version. Estimates are dashed and hollow, and no line joins one to a measurement.

import { accuracy, basis, changeOf, count, percent, points, served, servedInterval } from "../../format.js";
import { html, useLayoutEffect, useRef } from "../../preact.js";
import { useMedia } from "../../state/hooks.js";
import { colour } from "../../theme.js";

const CROWDED = 60;
export const OUTDATED = "Classes or photos were changed after it was made";

/** The active version and its ancestors. */
export function lineage(rows) {
  const byVersion = new Map(rows.map((row) => [row.version, row]));
  const line = new Set();
  for (let row = rows.find(({ active }) => active); row; row = byVersion.get(row.parent)) line.add(row);
  return line;
}

export function HistoryChart({ rows }) {
  const canvas = useRef();
  const scored = rows.filter((row) => served(row) != null);
  const line = lineage(rows);
  const isDark = useMedia("(prefers-color-scheme: dark)");
  useLayoutEffect(() => {
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const data = { datasets: datasets(scored, line) };
    const chart = new Chart(canvas.current, { type: "line", data, options: options(scored) });
    return () => chart.destroy();
  }, [rows, isDark]);

  const key = (kind, label, isOne) =>
    scored.some(isOne) &&
    html`
      <li>
        <span class="key ${kind}" />
        ${label}
      </li>
    `;
  const inLine = (kind) => (row) => line.has(row) && row.evaluation === kind;
  return html`
    <div class="chart">
      <canvas ref=${canvas} role="img" aria-label="Accuracy by version. The Versions view lists the same figures." />
    </div>
    <ul class="legend">
      ${key("measured", "Measured on test photos", inLine("holdout"))}
      ${key("estimated", "Estimated from the taught photos", inLine("cross_validation"))}
      ${key("outdated", OUTDATED, (row) => line.has(row) && row.outdated)}
      ${key("aside", "Not in the active version’s line", (row) => !line.has(row))}
    </ul>
  `;
}

function datasets(rows, line) {
  const pointRadius = rows.length > CROWDED ? 1.5 : 4.5;
  const point = (row, y) => ({ x: row.version, y, row });
  function series(kind, tone, style) {
    const along = (value) =>
      rows.filter((row) => line.has(row)).map((row) => point(row, row.evaluation === kind ? value(row) : null));
    const edge = { isBand: true, borderWidth: 0, pointRadius: 0, pointHoverRadius: 0 };
    return [
      {
        data: along(served),
        borderColor: colour(tone),
        borderWidth: 2,
        pointBorderWidth: 2,
        pointRadius,
        pointStyle: ({ raw }) => (raw?.row.outdated ? "triangle" : "circle"),
        ...style,
      },
      { data: along((row) => servedInterval(row)[0]), ...edge },
      { data: along((row) => servedInterval(row)[1]), ...edge, fill: "-1", backgroundColor: colour(`${tone}-veil`) },
    ];
  }
  const aside = rows.filter((row) => !line.has(row)).map((row) => point(row, served(row)));
  return [
    ...series("holdout", "accent", { pointBackgroundColor: colour("accent") }),
    ...series("cross_validation", "estimate", { pointBackgroundColor: colour("surface"), borderDash: [6, 5] }),
    { data: aside, showLine: false, pointStyle: "crossRot", pointRadius, borderWidth: 2, borderColor: colour("muted") },
  ].map((dataset) => ({ clip: false, ...dataset }));
}

function options(rows) {
  const color = colour("muted");
  const lowest = Math.min(...rows.map((row) => servedInterval(row)[0]));
  return {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { top: 8, right: 8 } },
    interaction: { mode: "nearest", axis: "x", intersect: false },
    scales: {
      x: {
        type: "linear",
        min: rows[0].version - (rows.length === 1),
        max: rows.at(-1).version + (rows.length === 1),
        grid: { display: false },
        border: { color: colour("line") },
        ticks: { color, precision: 0, maxRotation: 0, callback: (version) => `v${version}` },
      },
      y: {
        min: Math.floor(lowest * 10) / 10,
        max: 1,
        grid: { color: colour("line"), drawTicks: false },
        border: { display: false },
        ticks: { color, padding: 10, maxTicksLimit: 6, callback: (fraction) => percent(fraction, 0) },
      },
    },
    plugins: {
      legend: { display: false },
      tooltip: {
        displayColors: false,
        padding: 10,
        filter: ({ dataset, raw }) => !dataset.isBand && raw.y != null,
        callbacks: {
          title: (shown) => shown.map(({ raw: { row } }) => `Version ${row.version}: ${accuracy(row)}`),
          label: ({ raw: { row } }) => [
            `${count(row.classes, "class")}, ${basis(row)}`,
            ...(changeOf(row) == null ? [] : [`Earlier classes ${points(changeOf(row))}`]),
            ...(row.outdated ? [OUTDATED] : []),
          ],
        },
      },
    },
  };
}
