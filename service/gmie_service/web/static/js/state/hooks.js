// How components load, and listen.

import { useLayoutEffect, useMemo, useRef, useState } from "../preact.js";
import { recoveries } from "./connection.js";
import { useProject } from "./project.js";

/**
 * Runs `load`, and again when `inputs` or the project change or the service comes back. Only the latest run counts.
 * `data` is never that of other inputs; `latest` may be, for a view that should not go blank meanwhile.
 */
export function useLoad(load, inputs = []) {
  const wanted = JSON.stringify(inputs);
  const [loaded, setLoaded] = useState({});
  const [attempt, setAttempt] = useState(0);
  const causes = [wanted, attempt, useProject()?.revision, recoveries.value];
  useLayoutEffect(() => {
    let isLatest = true;
    Promise.resolve(load()).then(
      (data) => isLatest && setLoaded({ data, of: wanted }),
      (error) => isLatest && setLoaded((before) => ({ ...before, error, failed: wanted })),
    );
    return () => (isLatest = false);
  }, causes);
  return {
    data: loaded.of === wanted ? loaded.data : undefined,
    latest: loaded.data,
    error: loaded.failed === wanted ? loaded.error : undefined,
    reload: () => setAttempt((number) => number + 1),
  };
}

/** Listens for as long as the component is shown, always with its latest `listener`. */
export function useEvent(type, listener, target = window) {
  const latest = useRef();
  latest.current = listener;
  useLayoutEffect(() => {
    const relay = (event) => latest.current(event);
    target.addEventListener(type, relay);
    return () => target.removeEventListener(type, relay);
  }, [type, target]);
}

export function useMedia(query) {
  const media = useMemo(() => matchMedia(query), [query]);
  const [matches, setMatches] = useState(media.matches);
  useEvent("change", (event) => setMatches(event.matches), media);
  return matches;
}

/** `[isBusy, run]`. `run(action)` does nothing while an earlier action is under way. */
export function useBusy() {
  const [isBusy, setBusy] = useState(false);
  const isRunning = useRef(false);
  async function run(action) {
    if (isRunning.current) return;
    const result = action();
    if (!(result instanceof Promise)) return;
    setBusy((isRunning.current = true));
    await result.finally(() => setBusy((isRunning.current = false)));
  }
  return [isBusy, run];
}

/** Whether the element of `ref` is on the screen or near it. */
export function useNearScreen(ref) {
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((seen) => setNear(seen.at(-1).isIntersecting), { rootMargin: "200px" });
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return isNear;
}

/** A set of ids among `ids`, with ranges by Shift as in a file manager. Ids that are gone drop out by themselves. */
export function useSelection(ids) {
  const [marked, setMarked] = useState(new Set());
  const anchor = useRef();
  function toggle(id, isRange) {
    const ends = [ids.indexOf(anchor.current), ids.indexOf(id)].sort((a, b) => a - b);
    const touched = isRange && ends[0] >= 0 ? ids.slice(ends[0], ends[1] + 1) : [id];
    anchor.current = id;
    setMarked((before) => {
      const after = new Set(before);
      for (const each of touched) before.has(id) && !isRange ? after.delete(each) : after.add(each);
      return after;
    });
  }
  return {
    ids: ids.filter((id) => marked.has(id)),
    has: (id) => marked.has(id),
    toggle,
    add: (more) => setMarked((before) => new Set([...before, ...more])),
    set: (chosen) => setMarked(new Set(chosen)),
  };
}
