// Every view: the role that may open it, and whether it is drawn again when the project changes.

import { accuracyView } from "./accuracy.js";
import { classView } from "./class.js";
import { classesView } from "./classes.js";
import { classifyView } from "./classify.js";
import { graphView } from "./graph.js";
import { settingsView } from "./settings.js";
import { teachView } from "./teach.js";
import { versionsView } from "./versions.js";

const classOrClasses = (visit) => (visit.argument ? classView(visit) : classesView(visit));
const report = { role: "teach", followsChanges: true };

export const VIEWS = [
  { name: "teach", title: "Teach", symbol: "image-plus", render: teachView, role: "teach" },
  { name: "classify", title: "Classify", symbol: "scan-search", render: classifyView, role: "predict" },
  { name: "classes", title: "Classes", symbol: "layout-grid", render: classOrClasses, ...report },
  { name: "accuracy", title: "Accuracy", symbol: "chart-line", render: accuracyView, ...report },
  { name: "graph", title: "Graph", symbol: "waypoints", render: graphView, ...report },
  { name: "versions", title: "Versions", symbol: "layers", render: versionsView, ...report },
  { name: "settings", title: "Settings", symbol: "settings-2", render: settingsView, role: "predict", aside: true },
];
