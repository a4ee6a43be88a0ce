// The class graph: which classes lie near each other. A large one is shown around one class.

import { get } from "../../api.js";
import { count, matching } from "../../format.js";
import { classNames, html, useLayoutEffect, useMemo, useRef, useState } from "../../preact.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { ClassSearch } from "../../ui/class-input.js";
import { Card, Heading, LinkButton, Loaded, Meter, TeachFirst } from "../../ui/parts.js";
import { ClassPicture } from "../../ui/pictures.js";
import { around, layOut } from "./layout.js";

const LISTED = 6;
const SUBTITLE = "Classes that look alike lie close together. They are the ones to give more photos.";

async function load(project) {
  const version = project.info.active_version;
  const graph = version ? await get(project.path(`/versions/${version}/graph`)) : { nodes: [], edges: [] };
  const nodes = graph.nodes.filter(({ deleted }) => !deleted);
  const names = new Map(nodes.map((node) => [node.class_id, node.name]));
  const edges = graph.edges.filter(({ source, target }) => names.has(source) && names.has(target));
  const neighbours = new Map([...names.keys()].map((id) => [id, []]));
  for (const { source, target, distance } of edges.sort((a, b) => a.distance - b.distance)) {
    neighbours.get(source).push({ id: target, distance });
    neighbours.get(target).push({ id: source, distance });
  }
  return { nodes, names, edges, neighbours };
}

export function GraphView() {
  const project = useProject();
  const loaded = useLoad(() => load(project));
  const [search, setSearch] = useState("");
  const [picked, setPicked] = useState(null);
  const found = search.trim() ? matching(loaded.data?.nodes ?? [], search).map(({ class_id }) => class_id) : null;

  function onSearch(text) {
    setSearch(text);
    setPicked(null);
  }

  function content(graph) {
    const { names, edges, neighbours } = graph;
    if (!edges.length)
      return html`<${TeachFirst} symbol="waypoints" title="No graph yet" text="It takes two classes to draw one." />`;
    const chosen = [picked, found?.[0], edges[0].source].find((id) => names.has(id));
    const link = (id) => html`
      <button type="button" class="link clipped" onClick=${() => setPicked(id)}>${names.get(id)}</button>
    `;
    const match = (id) => html`
      <li key=${id}>
        <${ClassPicture} id=${id} />
        <div>${link(id)}</div>
      </li>
    `;
    const near = ({ id, distance }) => html`
      <li key=${id}>
        <${ClassPicture} id=${id} />
        <div>
          ${link(id)}
          <${Meter} fraction=${Math.max(0, 1 - distance)} />
        </div>
        <span class="figure">${distance.toFixed(2)}</span>
      </li>
    `;
    const pair = ({ source, target, distance }) => html`
      <li key="${source} ${target}">
        <div class="pair">
          <${ClassPicture} id=${source} />
          <${ClassPicture} id=${target} />
        </div>
        <div>
          ${link(source)}
          <p class="hint"><span class="clipped">and ${names.get(target)}</span></p>
        </div>
        <span class="figure">${distance.toFixed(2)}</span>
      </li>
    `;
    const open = html`<${LinkButton} href=${project.link("classes", chosen)}>Open<//>`;
    return html`
      ${found?.length === 0 && html`<p class="none">No class has that in its name</p>`}
      <div class="split">
        <${Drawing} graph=${graph} chosen=${chosen} onChoose=${setPicked} />
        <div class="stack">
          ${
            found?.length > 1 &&
            html`
              <${Card} title="${found.length} matches"><ul class="rows">${found.slice(0, LISTED).map(match)}</ul><//>
            `
          }
          <${Card} title=${names.get(chosen)} subtitle="Distance: 0 is alike." actions=${open}>
            <ul class="rows">${neighbours.get(chosen).slice(0, LISTED).map(near)}</ul>
          <//>
          <${Card} title="Closest pairs"><ul class="rows">${edges.slice(0, 4).map(pair)}</ul><//>
        </div>
      </div>
    `;
  }

  return html`
    <div class="view">
      <${Heading} title="Graph" subtitle=${SUBTITLE}>
        ${
          project.activeClasses.length > 1 &&
          html`<${ClassSearch} label="Find a class" value=${search} onSearch=${onSearch} />`
        }
      <//>
      <${Loaded} from=${loaded}>${content}<//>
    </div>
  `;
}

function Drawing({ graph: { names, neighbours }, chosen, onChoose }) {
  const frame = useRef();
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(frame.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(frame.current);
    measure();
    return () => observer.disconnect();
  }, []);
  const most = width < 500 ? 12 : 30;
  const centre = names.size > most && chosen;
  const layout = useMemo(
    () => width && layOut(around(chosen, neighbours, most), neighbours, width),
    [neighbours, centre, width],
  );
  const { nodes = [], links = [], height, picture, label } = layout || {};

  const line = ({ source, target, nearness }) => html`
    <line
      ...${{ x1: source.x, y1: source.y, x2: target.x, y2: target.y, "stroke-width": 1 + 3 * nearness }}
      class=${classNames([source.id, target.id].includes(chosen) && "chosen")}
    />
  `;
  const node = ({ id, x, y }) => html`
    <button
      key=${id}
      type="button"
      class="node"
      style=${{ left: `${x}px`, top: `${y}px` }}
      title=${names.get(id)}
      aria-pressed=${id === chosen}
      onClick=${() => onChoose(id)}
    >
      <${ClassPicture} id=${id} />
      <span class="clamped">${names.get(id)}</span>
    </button>
  `;
  const extent = `The ${nodes.length} around the chosen class, of ${count(names.size, "class")}`;
  return html`
    <div class="card dotted">
      <div
        ref=${frame}
        class="graph"
        style=${{ height: `${height}px`, "--size": `${picture}px`, "--label": `${label}px` }}
      >
        <svg aria-hidden="true">${links.map(line)}</svg>
        ${nodes.map(node)}
      </div>
      <p class="hint">${nodes.length < names.size ? extent : "A thicker line joins classes that are more alike"}</p>
    </div>
  `;
}
