// Figures and dates as people read them.

const NO_FIGURE = "–";

export const percent = (fraction, digits = 1) =>
  fraction == null ? NO_FIGURE : `${(fraction * 100).toFixed(digits)}%`;

export const points = (change) => `${change < 0 ? "−" : "+"}${Math.abs(change * 100).toFixed(1)} points`;

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

export const bytes = (size) => (size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`);

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const quoted = (name) => `“${name}”`;

export const isEstimate = (figures) => figures.evaluation === "cross_validation";

export const accuracy = (figures) =>
  (isEstimate(figures) && figures.accuracy != null ? "≈ " : "") + percent(figures.accuracy);

export const basis = (figures) =>
  isEstimate(figures)
    ? `estimated from ${count(figures.images, "taught photo")}`
    : `measured on ${count(figures.images, "test photo")}`;

/** What two spellings of one class name have in common. */
export const folded = (name) => name.trim().normalize("NFC").toLowerCase();
