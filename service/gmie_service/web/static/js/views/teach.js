// Teach: one class, many at once, or examples of what is none of them.

import { form } from "../api.js";
import { fill, h, icon, refill } from "../dom.js";
import { folderOf, isArchive, mayBePhoto, zip } from "../files.js";
import { bytes, count, quoted } from "../format.js";
import { runJob } from "../jobs.js";
import { classNamed, onChange, perProject, state } from "../store.js";
import { openCamera } from "../ui/camera.js";
import { classInput } from "../ui/class-input.js";
import { acceptFiles, dropZone, photosAmong, pickButton } from "../ui/intake.js";
import { button, choice, field, heading, iconButton } from "../ui/parts.js";
import { localPicture } from "../ui/pictures.js";
import { toast } from "../ui/tray.js";

const MODES = { one: "One class", many: "Many classes", none: "None of these" };
const ENCODINGS = {
  "": "Automatic",
  cp949: "Korean",
  cp932: "Japanese",
  gbk: "Chinese",
  cp866: "Cyrillic",
  cp850: "Western European",
};
const MOST_PHOTOS = 1000;
const PREVIEWS = 23;

// What was chosen but not yet sent outlives a look at another view.
const openDraft = perProject(() => ({
  mode: "one",
  name: "",
  shots: [],
  tests: [],
  negatives: [],
  bundle: [],
  encoding: "",
  activity: h(".activity"),
  redraw: null,
}));

export async function teachView({ argument, signal }) {
  const draft = openDraft();
  if (argument === "negatives") draft.mode = "none";
  else if (state.classById.has(argument))
    Object.assign(draft, { mode: "one", name: state.classById.get(argument).name });

  const editor = h("form.card.stack", { onsubmit: (event) => event.preventDefault() });
  const welcome = h("div");
  const drawWelcome = () => fill(welcome, !state.classes.length && firstSteps());
  draft.redraw = () => refill(editor, editorContent(draft, signal));
  draft.redraw();
  drawWelcome();
  onChange(drawWelcome, signal);

  const side = h("aside.stack", { "aria-label": "Activity" }, draft.activity, tips());
  const view = h(
    ".view",
    heading("Teach", "Show it a few photos. It learns in seconds."),
    welcome,
    h(".split", editor, side),
  );
  return acceptFiles(view, (entries) => sortOut(draft, entries), signal);
}

/** A ZIP or several folders are many classes; one folder also names its class. */
function sortOut(draft, entries) {
  const folders = new Set(entries.filter(mayBePhoto).map(folderOf));
  const hasFolder = [...folders].some(Boolean);
  const isMany = folders.size > 1 || (hasFolder && (draft.mode === "many" || entries.length > MOST_PHOTOS));
  if (!folders.size && entries.some(isArchive)) {
    if (entries.filter(isArchive).length > 1) return toast("Teach one ZIP at a time.", "warn");
    Object.assign(draft, { mode: "many", bundle: entries.filter(isArchive) });
  } else if (draft.mode === "none") {
    return addPhotos(draft, draft.negatives, photosAmong(entries));
  } else if (isMany) {
    Object.assign(draft, { mode: "many", bundle: entries });
  } else {
    draft.mode = "one";
    draft.name ||= [...folders][0]?.split("/").at(-1) ?? "";
    return addPhotos(draft, draft.shots, photosAmong(entries));
  }
  draft.redraw();
}

function addPhotos(draft, list, files) {
  const others = { one: draft.shots.length + draft.tests.length, none: draft.negatives.length }[draft.mode];
  if (others + files.length > MOST_PHOTOS) {
    return toast(`Send at most ${count(MOST_PHOTOS, "photo")} at a time, or a folder under “${MODES.many}”.`, "bad");
  }
  list.push(...files);
  draft.redraw();
}

function editorContent(draft, signal) {
  const { content, request } = { one: oneClass, many: manyClasses, none: noneOfThese }[draft.mode](draft, signal);
  const send = (dryRun) => {
    const job = teach.form.reportValidity() && request();
    return job && submit(draft, job, dryRun);
  };
  const teach = button("Teach", { type: "submit", kind: "primary", symbol: "sparkles", onclick: () => send(false) });
  const tryOut = button("Dry run", { title: "See accuracy and warnings; change nothing", onclick: () => send(true) });
  const chooseMode = (mode) => {
    draft.mode = mode;
    draft.redraw();
  };
  return [choice("What to teach", MODES, draft.mode, chooseMode), content, h(".actions.end.footer", tryOut, teach)];
}

/** Resolves as soon as the service has the photos, so that the next class can be prepared meanwhile. */
function submit(draft, { title, path, body, files, clear }, dryRun) {
  return new Promise((resolve) => {
    function onAccepted() {
      resolve();
      if (dryRun) return;
      clear();
      draft.redraw();
    }
    runJob(title, "POST", path, { body, files, dryRun, host: draft.activity, onAccepted }).finally(resolve);
  });
}

/** Takes the files that were sent out of `list`. Any that were added during the upload stay. */
const remove = (list, sent) => list.splice(0, list.length, ...list.filter((file) => !sent.includes(file)));

function oneClass(draft, signal) {
  const hint = h("span");
  function oninput() {
    const existing = classNamed((draft.name = name.value));
    fill(
      hint,
      existing
        ? `${quoted(existing.name)} exists: the photos are added to it.`
        : "A new name, or a class to add photos to.",
    );
  }
  const name = classInput({ value: draft.name, required: true, placeholder: "Kiwi", "data-key": "name", oninput });
  const addTests = (entries) => addPhotos(draft, draft.tests, photosAmong(entries));
  oninput();

  function request() {
    const { name, shots, tests } = draft;
    const existing = classNamed(name);
    if (!shots.length && !(existing && tests.length)) return toast("Add at least one photo.", "warn");
    const files = [...shots, ...tests];
    return {
      title: `Teach ${quoted(name.trim())}`,
      path: existing ? `/classes/${existing.id}/images` : "/classes",
      body: form({ ...(existing ? {} : { name }), images: shots, test_images: tests }),
      files,
      clear() {
        [shots, tests].forEach((list) => remove(list, files));
        if (draft.name === name) draft.name = "";
      },
    };
  }

  const content = [
    field("Class name", name, hint),
    photoZone(draft, draft.shots, "Drop photos here", "Five is usual, and one works.", signal),
    h(
      ".optional",
      h(
        "div",
        h("strong", "Test photos"),
        h("p.hint", "Optional. They are never learned, so accuracy is measured, not estimated."),
      ),
      pickButton("Add test photos", addTests, { symbol: "plus" }),
    ),
    previews(draft, draft.tests),
  ];
  return { content, request };
}

function noneOfThese(draft, signal) {
  function request() {
    const files = [...draft.negatives];
    if (!files.length) return toast("Add at least one photo.", "warn");
    const title = `Teach ${count(files.length, "negative example")}`;
    return {
      title,
      path: "/negatives",
      body: form({ images: files }),
      files,
      clear: () => remove(draft.negatives, files),
    };
  }
  const text = "An empty shelf, a hand, the bare conveyor. Photos like them will be called unknown.";
  return { content: photoZone(draft, draft.negatives, "Drop photos of what is no class", text, signal), request };
}

function manyClasses(draft) {
  const { bundle } = draft;
  const isZip = bundle.length === 1 && isArchive(bundle[0]);
  const onEntries = (entries) => sortOut(draft, entries);
  const names = [...new Set(bundle.filter(mayBePhoto).map((entry) => folderOf(entry).split("/").at(-1)))].filter(
    Boolean,
  );
  const label = isZip ? quoted(bundle[0].path) : count(names.length, "folder");
  const size = bytes(bundle.reduce((sum, { file }) => sum + file.size, 0));
  const clear = () => draft.bundle === bundle && (draft.bundle = []);

  function request() {
    if (!bundle.length) return toast("Choose a ZIP or a folder.", "warn");
    const body = isZip
      ? form({ archive: bundle[0].file, encoding: draft.encoding || [] })
      : zip(bundle).then((archive) => form({ archive }));
    return { title: `Teach ${label}`, path: "/sessions", body, clear };
  }

  const content = [
    dropZone(
      "folder-up",
      "Drop folders or a ZIP here",
      "One folder for each class, named like it. With train and test folders above them, accuracy is measured.",
      pickButton("Choose a folder", onEntries, { folder: true, symbol: "folder" }),
      pickButton("Choose a ZIP", onEntries, { accept: ".zip", symbol: "file-archive" }),
    ),
    bundle.length &&
      h(
        ".bundle",
        h("span.emblem", icon(isZip ? "file-archive" : "folder")),
        h(
          "div",
          h("strong", label),
          h(
            "p.hint.clipped",
            isZip ? size : `${count(bundle.length, "file")}, ${size}: ${names.slice(0, 12).join(", ")}`,
          ),
        ),
        iconButton("x", "Remove", { onclick: () => clear() && draft.redraw() }),
      ),
    isZip && encodingField(draft),
  ];
  return { content, request };
}

function encodingField(draft) {
  const option = ([value, text]) => h("option", { value, selected: value === draft.encoding }, text);
  const select = h(
    "select",
    { onchange: () => (draft.encoding = select.value) },
    Object.entries(ENCODINGS).map(option),
  );
  return field(
    "Encoding of its names",
    select,
    "Only a ZIP made by Windows may need this: choose the language of that PC.",
  );
}

function photoZone(draft, list, title, text, signal) {
  const hint = "Turn the thing, or change the light, between photos. The space bar takes one.";
  const useCamera = () => void openCamera({ onPhoto: (file) => addPhotos(draft, list, [file]), hint, signal });
  const zone = dropZone(
    "image-plus",
    list.length ? count(list.length, "photo") : title,
    text,
    pickButton("Choose photos", (entries) => sortOut(draft, entries), { symbol: "upload" }),
    button("Use the camera", { symbol: "camera", onclick: useCamera }),
  );
  if (list.length) zone.firstChild.replaceWith(previews(draft, list));
  return zone;
}

const pictures = new WeakMap();

function previews(draft, list) {
  function preview(file) {
    if (!pictures.has(file)) pictures.set(file, localPicture(file));
    const onclick = () => remove(list, [file]) && draft.redraw();
    return h("li", { title: file.name }, pictures.get(file), iconButton("x", `Remove ${file.name}`, { onclick }));
  }
  const hidden = list.length - PREVIEWS;
  return (
    list.length && h("ul.previews", list.slice(0, PREVIEWS).map(preview), hidden > 0 && h("li.more", `+${hidden}`))
  );
}

function firstSteps() {
  const step = (title, text) => h("li", h("strong", title), h("p", text));
  return h(
    "section.welcome",
    h("h2", "Start by teaching your first class"),
    h(
      "ol",
      step("Name it and add five photos", "A product, an animal, a part: whatever you need to tell apart."),
      step("Teach a second class", "Each is learned by itself, and the earlier ones are kept."),
      step("Classify a new photo", "See the answer and the reason for it. Correct it with one click."),
    ),
  );
}

function tips() {
  const tip = (symbol, title, text) => h("li", icon(symbol), h("div", h("strong", title), h("p.muted", text)));
  return h(
    "section.card",
    h("h2", "Photos that teach well"),
    h(
      "ul.tips",
      tip("rotate-3d", "Vary them", "Five angles teach more than fifty frames of one."),
      tip("focus", "Fill the frame", "One kind of thing in each photo."),
      tip("sun", "Match real use", "The same camera and light that will be classified."),
    ),
  );
}
