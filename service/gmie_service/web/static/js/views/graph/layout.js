// Where the graph's classes go, in pixels. Alike ones lie close, and no label covers another.

const LINKS_PER_CLASS = 2;
const UNRELATED = 0.95;
/** Two lines of a name, and the gap above them. */
const LABEL_HEIGHT = 36;
/** The frame has this many times the area of its nodes, which always leaves a free place for the last. */
const ROOM = 2.2;
const STEP = 6;

/** At most `most` classes: all if they fit, else those fewest steps away from `start`, nearest first. */
export function around(start, neighbours, most) {
  if (neighbours.size <= most) return new Set(neighbours.keys());
  const found = new Set([start]);
  for (const id of found) {
    for (const neighbour of neighbours.get(id)) if (found.size < most) found.add(neighbour.id);
  }
  return found;
}

/** Nodes with the x and y of their picture's centre, links with a nearness from 0 to 1, and the sizes to draw with. */
export function layOut(ids, neighbours, width) {
  const picture = ids.size > 20 || width < 500 ? 42 : ids.size > 12 ? 48 : 62;
  const box = { width: width < 500 ? 80 : 100, height: picture + LABEL_HEIGHT + STEP };
  const height = Math.max(
    Math.min(width / 1.15, 160 + 60 * ids.size),
    (ROOM * ids.size * box.width * box.height) / width,
  );
  const nodes = [...ids].map((id) => ({ id }));
  const links = linksAmong(ids, neighbours);
  untangle(nodes, links, width / height);

  const inset = Math.max(0, 0.27 - 0.04 * nodes.length);
  const bounds = {
    x: [box.width / 2, width - box.width / 2],
    y: [picture / 2 + STEP, height - picture / 2 - LABEL_HEIGHT],
  };
  for (const [axis, [from, to]] of Object.entries(bounds)) {
    const margin = inset * (to - from);
    const toFrame = scale(
      nodes.map((node) => node[axis]),
      from + margin,
      to - margin,
    );
    for (const node of nodes) node[axis] = toFrame(node[axis]);
  }
  separate(nodes, box, bounds);
  return { nodes, links, height, picture, label: box.width - 4 };
}

function linksAmong(ids, neighbours) {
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
  return links.map((link) => ({ ...link, nearness: nearness(link.distance) }));
}

function untangle(nodes, links, aspect) {
  const springs = d3.forceLink(links).id(({ id }) => id);
  springs.distance((link) => 130 - 90 * link.nearness).strength((link) => 0.3 + 0.7 * link.nearness);
  const simulation = d3.forceSimulation(nodes).stop();
  simulation.force("link", springs).force("charge", d3.forceManyBody().strength(-400));
  simulation.force("x", d3.forceX().strength(0.1 / aspect)).force("y", d3.forceY().strength(0.1 * aspect));
  // Nodes first pass through each other, and only then make room for their pictures.
  simulation.tick(200).force("collide", d3.forceCollide(50).iterations(3)).alpha(0.3).tick(150);
}

/** Moves each node to the nearest place where its `box` touches none before it. */
function separate(nodes, box, bounds) {
  const along = ([from, to]) => Array.from({ length: (to - from) / STEP + 1 }, (_, index) => from + index * STEP);
  let free = along(bounds.y).flatMap((y) => along(bounds.x).map((x) => ({ x, y })));
  for (const node of nodes) {
    const away = ({ x, y }) => Math.hypot(x - node.x, y - node.y);
    Object.assign(
      node,
      free.reduce((best, place) => (away(place) < away(best) ? place : best), free[0]),
    );
    free = free.filter(({ x, y }) => Math.abs(x - node.x) >= box.width || Math.abs(y - node.y) >= box.height);
  }
}

/** Maps the least of `values` to `from` and the greatest to `to`. */
function scale(values, from, to) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  return (value) => from + (to - from) * (greatest > least ? (value - least) / (greatest - least) : 0.5);
}
