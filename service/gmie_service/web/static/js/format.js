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

/** The share that predict names rightly. Rows of earlier releases know only how often the first class was right. */
export const served = (figures) => figures.served_accuracy ?? figures.accuracy;

export const servedInterval = (figures) => figures.served_interval ?? figures.interval;

export const accuracy = (figures, fraction = served(figures)) =>
  (isEstimate(figures) && fraction != null ? "≈ " : "") + percent(fraction);

export const range = ([low, high]) => `${percent(low, 0)} to ${percent(high, 0)}`;

export const basis = (figures) =>
  isEstimate(figures)
    ? `estimated from ${count(figures.images, "taught photo")}`
    : `measured on ${count(figures.images, "test photo")}`;

/** What two spellings of one class name have in common. */
export const folded = (name) => name.trim().normalize("NFC").toLowerCase();

/** Those of `items` with `text` in their name: the whole name first, then its start, then any part. */
export function matching(items, text) {
  const wanted = folded(text);
  const rank = ({ name }) => (folded(name) !== wanted) + !folded(name).startsWith(wanted);
  return items.filter(({ name }) => folded(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
}

/** “A”, “B” and 3 more. */
export function listed(names, most = 3) {
  const parts = names.slice(0, most).map(quoted);
  return new Intl.ListFormat("en-GB").format(names.length > most ? [...parts, `${names.length - most} more`] : parts);
}

/** The change on the earlier classes' photos that the project's loss limit is held against. */
export const changeOf = (figures) => figures.served_change ?? figures.old_class_change;
