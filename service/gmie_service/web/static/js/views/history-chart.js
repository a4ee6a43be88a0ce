// Accuracy by version. Estimates are dashed and hollow, and no line joins one to a measurement.

import { h } from "../dom.js";
import { accuracy, basis, count, percent, points } from "../format.js";
import { colour } from "../theme.js";

const CROWDED = 60;

/** The active version and its ancestors. */
export function lineage(rows) {
  const byVersion = new Map(rows.map((row) => [row.version, row]));
  const line = new Set();
  for (let row = rows.find(({ active }) => active); row; row = byVersion.get(row.parent)) line.add(row);
  return line;
}

export function historyChart(rows, signal) {
  const canvas = h("canvas", {
    role: "img",
    "aria-label": "Accuracy by version. The Versions view lists the same figures.",
  });
  const frame = h(".chart", canvas);
  const scored = rows.filter((row) => row.accuracy != null);
  const line = lineage(rows);
  let chart;
  function draw() {
    chart?.destroy();
    chart = new Chart(canvas, { type: "line", data: { datasets: datasets(scored, line) }, options: options(scored) });
  }
  if (!signal.aborted) {
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    draw();
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw, { signal });
    signal.addEventListener("abort", () => chart.destroy());
  }
  const key = (kind, label, isShown) => isShown && h("li", h("span.key", { class: kind }), label);
  const inLine = (kind) => scored.some((row) => line.has(row) && row.evaluation === kind);
  return [
    frame,
    h(
      "ul.legend",
      key("measured", "Measured on test photos", inLine("holdout")),
      key("estimated", "Estimated from the taught photos", inLine("cross_validation")),
      key(
        "aside",
        "Not in the active version’s line",
        scored.some((row) => !line.has(row)),
      ),
    ),
  ];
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
        data: along((row) => row.accuracy),
        borderColor: colour(tone),
        borderWidth: 2,
        pointBorderWidth: 2,
        pointRadius,
        ...style,
      },
      { data: along((row) => row.interval[0]), ...edge },
      { data: along((row) => row.interval[1]), ...edge, fill: "-1", backgroundColor: colour(`${tone}-veil`) },
    ];
  }
  const aside = rows.filter((row) => !line.has(row)).map((row) => point(row, row.accuracy));
  return [
    ...series("holdout", "accent", { pointBackgroundColor: colour("accent") }),
    ...series("cross_validation", "estimate", { pointBackgroundColor: colour("surface"), borderDash: [6, 5] }),
    { data: aside, showLine: false, pointStyle: "crossRot", pointRadius, borderWidth: 2, borderColor: colour("muted") },
  ].map((dataset) => ({ clip: false, ...dataset }));
}

function options(rows) {
  const color = colour("muted");
  const lowest = Math.min(...rows.map((row) => row.interval[0]));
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
            ...(row.old_class_change == null ? [] : [`Earlier classes ${points(row.old_class_change)}`]),
          ],
        },
      },
    },
  };
}
