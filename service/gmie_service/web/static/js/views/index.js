// Every view, with the role that may open it.

import { html } from "../preact.js";
import { AccuracyView } from "./accuracy/view.js";
import { ClassView } from "./classes/class.js";
import { ClassesView } from "./classes/view.js";
import { ClassifyView } from "./classify/view.js";
import { GraphView } from "./graph/view.js";
import { InboxView } from "./inbox/view.js";
import { SettingsView } from "./settings/view.js";
import { TeachView } from "./teach/view.js";
import { VersionsView } from "./versions.js";

const ClassOrClasses = ({ argument }) =>
  argument
    ? html`<${ClassView} id=${argument} />`
    : html`<${ClassesView} />`;

export const VIEWS = [
  { name: "teach", title: "Teach", symbol: "image-plus", Component: TeachView, role: "teach" },
  { name: "classify", title: "Classify", symbol: "scan-search", Component: ClassifyView, role: "predict" },
  { name: "inbox", title: "Inbox", symbol: "inbox", Component: InboxView, role: "teach" },
  { name: "classes", title: "Classes", symbol: "layout-grid", Component: ClassOrClasses, role: "teach" },
  { name: "accuracy", title: "Accuracy", symbol: "chart-line", Component: AccuracyView, role: "teach" },
  { name: "graph", title: "Graph", symbol: "waypoints", Component: GraphView, role: "teach" },
  { name: "versions", title: "Versions", symbol: "layers", Component: VersionsView, role: "teach" },
  { name: "settings", title: "Settings", symbol: "settings-2", Component: SettingsView, role: "predict", aside: true },
];
