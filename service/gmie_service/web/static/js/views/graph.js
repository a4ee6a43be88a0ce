// The class graph: which classes lie near each other. A large one is shown around one class.

import { get } from "../api.js";
import { fill, h, refill, svg } from "../dom.js";
import { count } from "../format.js";
import { classNamed, linkTo, projectPath, state } from "../store.js";
import { classInput } from "../ui/class-input.js";
import { card, heading, meter, teachFirst } from "../ui/parts.js";
import { classPicture } from "../ui/pictures.js";

const LINKS_PER_CLASS = 2;
const UNRELATED = 0.95;
const LISTED = 6;
const SUBTITLE = "Classes that look alike lie close together. They are the ones to give more photos.";

export async function graphView({ signal }) {
  const version = state.project.active_version;
  const graph = version && (await get(projectPath(`/versions/${version}/graph`)));
  const names = new Map(
    (graph?.nodes ?? []).filter(({ deleted }) => !deleted).map((node) => [node.class_id, node.name]),
  );
  const edges = (graph?.edges ?? []).filter(({ source, target }) => names.has(source) && names.has(target));
  if (!edges.length) {
    return h(
      ".view",
      heading("Graph", SUBTITLE),
      teachFirst("waypoints", "No graph yet", "It takes two classes to draw one."),
    );
  }
  edges.sort((a, b) => a.distance - b.distance);
  const neighbours = new Map([...names.keys()].map((id) => [id, []]));
  for (const { source, target, distance } of edges) {
    neighbours.get(source).push({ id: target, distance });
    neighbours.get(target).push({ id: source, distance });
  }

  const narrow = matchMedia("(width < 640px)");
  const [map, note, side] = [h(".graph"), h("p.hint"), h(".stack")];
  let [chosen, layout] = [edges[0].source, null];
  function choose(id) {
    chosen = id;
    const { most, aspect } = narrow.matches ? { most: 12, aspect: 0.66 } : { most: 30, aspect: 1.15 };
    if (!layout || names.size > most) layout = layOut(around(id, neighbours, most), neighbours, aspect);
    const extent = `The ${layout.nodes.length} around the chosen class, of ${count(names.size, "class")}`;
    map.style.aspectRatio = aspect;
    refill(map, drawing(layout, names, id, choose));
    fill(note, layout.nodes.length < names.size ? extent : "A thicker line joins classes that are more alike");
    refill(side, nearestCard(id, names, neighbours, choose), closestPairs(edges, names, choose));
  }
  function onResize() {
    layout = null;
    choose(chosen);
  }
  function oninput({ target }) {
    const id = classNamed(target.value)?.id;
    if (names.has(id)) choose(id);
  }
  narrow.addEventListener("change", onResize, { signal });
  choose(chosen);
  const search = classInput({ type: "search", placeholder: "Find a class", "aria-label": "Find a class", oninput });
  return h(".view", heading("Graph", SUBTITLE, search), h(".split", h(".card.dotted", map, note), side));
}

/** At most `most` classes: all if they fit, else those fewest steps away from `start`, nearest first. */
function around(start, neighbours, most) {
  if (neighbours.size <= most) return new Set(neighbours.keys());
  const found = new Set([start]);
  for (const id of found) {
    for (const neighbour of neighbours.get(id)) if (found.size < most) found.add(neighbour.id);
  }
  return found;
}

/** Nodes with x and y in percent of a frame of that `aspect`, and links with a nearness from 0 to 1. */
function layOut(ids, neighbours, aspect) {
  const nodes = [...ids].map((id) => ({ id }));
  const isClose = ({ distance }, rank) => rank === 0 || distance < UNRELATED;
  const pairs = new Map();
  for (const source of ids) {
    const nearest = neighbours.get(source).filter(({ id }) => ids.has(id));
    for (const { id: target, distance } of nearest.slice(0, LINKS_PER_CLASS).filter(isClose)) {
      pairs.set([source, target].sort().join(), { source, target, distance });
    }
  }
  const links = [...pairs.values()];
  const nearness = scale(
    links.map(({ distance }) => distance),
    1,
    0,
  );
  for (const link of links) link.nearness = nearness(link.distance);
  const springs = d3.forceLink(links).id(({ id }) => id);
  springs.distance((link) => 130 - 90 * link.nearness).strength((link) => 0.3 + 0.7 * link.nearness);
  const simulation = d3.forceSimulation(nodes).stop();
  simulation.force("link", springs).force("charge", d3.forceManyBody().strength(-400));
  simulation.force("x", d3.forceX().strength(0.1 / aspect)).force("y", d3.forceY().strength(0.1 * aspect));
  // Nodes first pass through each other to untangle, and only then make room for their pictures.
  simulation.tick(200).force("collide", d3.forceCollide(50).iterations(3)).alpha(0.3).tick(150);
  const margin = Math.max(9, 36 - 4 * nodes.length);
  for (const axis of ["x", "y"]) {
    const toPercent = scale(
      nodes.map((node) => node[axis]),
      margin,
      100 - margin,
    );
    for (const node of nodes) node[axis] = `${toPercent(node[axis])}%`;
  }
  return { nodes, links };
}

/** Maps the least of `values` to `from` and the greatest to `to`. */
function scale(values, from, to) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  return (value) => from + (to - from) * (greatest > least ? (value - least) / (greatest - least) : 0.5);
}

function drawing({ nodes, links }, names, chosen, choose) {
  const line = ({ source, target, nearness }) =>
    svg("line", {
      x1: source.x,
      y1: source.y,
      x2: target.x,
      y2: target.y,
      "stroke-width": 1 + 3 * nearness,
      class: [source.id, target.id].includes(chosen) && "chosen",
    });
  const node = ({ id, x, y }) =>
    h(
      "button.node",
      {
        type: "button",
        style: { left: x, top: y },
        title: names.get(id),
        "aria-pressed": id === chosen,
        "data-key": id,
        onclick: () => choose(id),
      },
      classPicture(id),
      h("span.clamped", names.get(id)),
    );
  return [svg("svg", { "aria-hidden": true }, links.map(line)), nodes.map(node)];
}

function nearestCard(chosen, names, neighbours, choose) {
  const nearest = neighbours.get(chosen).slice(0, LISTED);
  const row = ({ id, distance }) =>
    h(
      "li",
      classPicture(id),
      h(
        "div",
        h("button.link.clipped", { type: "button", onclick: () => choose(id) }, names.get(id)),
        meter(Math.max(0, 1 - distance)),
      ),
      h("span.figure", distance.toFixed(2)),
    );
  const open = h("a.button", { href: linkTo("classes", chosen) }, "Open");
  return card(names.get(chosen), "Distance: 0 is alike.", open, h("ul.rows", nearest.map(row)));
}

function closestPairs(edges, names, choose) {
  const row = ({ source, target, distance }, index) =>
    h(
      "li",
      h(".pair", classPicture(source), classPicture(target)),
      h(
        "div",
        h(
          "button.link.clipped",
          { type: "button", "data-key": `pair ${index}`, onclick: () => choose(source) },
          names.get(source),
        ),
        h("p.hint", h("span.clipped", `and ${names.get(target)}`)),
      ),
      h("span.figure", distance.toFixed(2)),
    );
  return card("Closest pairs", "", null, h("ul.rows", edges.slice(0, 4).map(row)));
}
