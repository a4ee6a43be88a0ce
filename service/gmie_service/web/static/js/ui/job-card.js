// A job from its upload to its report.

import { fill, h, icon } from "../dom.js";
import { accuracy, basis, count, points } from "../format.js";
import { linkTo, state } from "../store.js";
import { iconButton } from "./parts.js";
import { classPicture, localPicture, storedPicture } from "./pictures.js";
import { fadeLater, tray } from "./tray.js";

const FINDINGS_SHOWN = 4;
const FINDINGS_LISTED = 200;
const FILE_FINDINGS = ["skipped", "duplicate"];

export class JobCard {
  #symbol = h("span.symbol");
  #status = h("p.muted", { role: "status" });
  #body = h(".job-body");
  #bar = h("progress", { "aria-label": "Progress" });
  #element;
  #files;

  /** `files` are the photos being sent. A dry run stores none, so its warnings are illustrated from them. */
  constructor(title, host = tray, files = []) {
    const dismiss = iconButton("x", "Dismiss", { onclick: () => this.#element.remove() });
    const head = h(".job-head", this.#symbol, h("div", h("strong", title), this.#status), dismiss);
    this.#files = files;
    this.#element = h("article.job", { "aria-label": title }, head, this.#body);
    this.#show("busy", "loader-circle", "Preparing", this.#bar);
    host.prepend(this.#element);
    this.#element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  #show(tone, symbol, status, ...content) {
    this.#element.className = `job ${tone}`;
    fill(this.#symbol, icon(symbol));
    fill(this.#status, status);
    fill(this.#body, content);
  }

  showProgress(step, fraction) {
    if (this.#status.textContent !== step) fill(this.#status, step);
    if (fraction > 0 && fraction < 1) this.#bar.value = fraction;
    else this.#bar.removeAttribute("value");
  }

  showFailure(message) {
    this.#show("bad", "circle-alert", "Not done", h("p", { role: "alert" }, message));
  }

  showResult(job) {
    if (job.status === "failed") return this.showFailure(job.error);
    const [tone, symbol] = job.findings.length ? ["warn", "triangle-alert"] : ["good", "circle-check"];
    this.#show(tone, symbol, outcome(job), report(job.report), findingList(job, this.#files));
    if (this.#element.parentElement === tray && !job.findings.length) fadeLater(this.#element);
  }
}

function outcome({ dry_run, activated, version }) {
  if (dry_run) return "Dry run: nothing was changed";
  if (version == null) return "Nothing had to change";
  return activated ? `Version ${version} is active` : `Version ${version} is saved, but not active`;
}

function report(figures) {
  if (figures?.accuracy == null) return null;
  const change = figures.old_class_change;
  return h(
    "p.report",
    h("strong", accuracy(figures)),
    h("span.muted", `${basis(figures)}${change ? `; earlier classes ${points(change)}` : ""}`),
  );
}

/** A job's warnings, those about the model first, each beside the photos that it is about. */
export function findingList({ findings, dry_run }, files = []) {
  if (!findings.length) return null;
  const isAboutFile = ({ kind }) => FILE_FINDINGS.includes(kind);
  const rows = findings
    .toSorted((a, b) => isAboutFile(a) - isAboutFile(b))
    .slice(0, FINDINGS_LISTED)
    .map((finding) => h("li", h(".evidence", evidence(finding, dry_run, files)), h("p", finding.message)));
  const unlisted = findings.length - rows.length;
  return [
    h("ul.findings", rows.slice(0, FINDINGS_SHOWN)),
    rows.length > FINDINGS_SHOWN &&
      h(
        "details",
        h("summary", count(findings.length - FINDINGS_SHOWN, "more warning")),
        h("ul.findings", rows.slice(FINDINGS_SHOWN)),
        unlisted && h("p.hint", `${count(unlisted, "further warning")}: the job in the API lists them all.`),
      ),
  ];
}

function evidence({ kind, message, image_id, class_ids }, isDryRun, files) {
  const known = class_ids.map((id) => state.classById.get(id)).filter(Boolean);
  const link = ({ id, name }, picture) => h("a", { href: linkTo("classes", id), "aria-label": name }, picture);
  const file = kind === "outlier" && isDryRun && files.find(({ name }) => message.includes(`'${name}'`));
  if (file) return localPicture(file);
  if (image_id && known.length) return link(known[0], storedPicture(image_id));
  return known.slice(0, 2).map((each) => link(each, classPicture(each.id)));
}
