// Classify: photos in, and for the chosen one the answer with its reasons.

import { call, form } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { count, percent } from "../format.js";
import { canClassify, may, onChange, perProject, projectPath, state } from "../store.js";
import { openCamera } from "../ui/camera.js";
import { acceptFiles, dropZone, photosAmong, pickButton } from "../ui/intake.js";
import { button, heading, iconButton, teachFirst } from "../ui/parts.js";
import { localPicture } from "../ui/pictures.js";
import { toast } from "../ui/tray.js";
import { answerPanel, nearestPhotos, stage } from "./answer.js";

const MOST_PHOTOS = 100;

// An item is { file, result, version, askedOf, explained, correction }, newest first.
const openDesk = perProject(() => ({ items: [], chosen: null, role: "shot", showsHeat: true }));

/** Changes whenever the same photo could get another answer. */
const model = () => `${state.project.active_version} ${state.project.strictness}`;

const predict = (file, query) => call("POST", projectPath("/predict"), { body: form({ images: file }), query });

export async function classifyView({ signal }) {
  const desk = openDesk();
  const view = h(".view");
  const [strip, left, right] = [h("ul.strip", { "aria-label": "Photos" }), h(".stack"), h("section.card.answer")];
  const split = h(".split.even", left, right);
  const drawAnswer = answerPanel(right, desk, retry);
  const tiles = new WeakMap();
  let [isAsking, couldClassify] = [false, null];

  function add(files) {
    if (!files.length || !canClassify()) return;
    if (files.length > MOST_PHOTOS) {
      toast(`The first ${count(MOST_PHOTOS, "photo")} are shown. The command gmie predict takes any number.`, "warn");
    }
    const added = files.slice(0, MOST_PHOTOS).map((file) => ({ file, thumbnail: localPicture(file) }));
    desk.items = [...added, ...desk.items].slice(0, MOST_PHOTOS);
    desk.chosen = added[0];
    draw();
  }

  function choose(item) {
    desk.chosen = item;
    drawStrip();
    drawChosen();
    askForMissing();
  }

  function clear() {
    Object.assign(desk, { items: [], chosen: null });
    draw();
  }

  function retry() {
    for (const item of desk.items.filter(({ result }) => result?.error)) item.askedOf = item.result = null;
    choose(desk.chosen);
  }

  /** The chosen photo's answer comes first, then its explanation, then the other photos' answers. */
  function nextQuestion() {
    const { chosen, items } = desk;
    if (!chosen || signal.aborted || !canClassify()) return null;
    if (chosen.askedOf !== model()) return { item: chosen };
    if (may("teach") && !chosen.explained && !chosen.result.error) return { item: chosen, explain: true };
    const item = items.find(({ askedOf }) => askedOf !== model());
    return item && { item };
  }

  async function askForMissing() {
    if (isAsking) return;
    isAsking = true;
    for (let question; (question = nextQuestion());) {
      const { item, explain } = question;
      const askedOf = model();
      try {
        const { version, results } = await predict(item.file, { explain });
        Object.assign(item, { version, result: results[0] });
      } catch (error) {
        if (explain) toast(`No explanation: ${error.message}`, "bad");
        else item.result = { error: error.message };
      }
      Object.assign(item, { askedOf, explained: explain });
      drawStrip();
      if (item === desk.chosen) (explain ? drawReasons : drawChosen)();
    }
    isAsking = false;
  }

  /** A tile is changed in place: answers arrive faster than a click ends. */
  function drawTile(item) {
    if (!tiles.has(item)) tiles.set(item, stripTile(item, choose));
    return tiles.get(item)(item === desk.chosen);
  }

  const drawStrip = () => refill(strip, desk.items.map(drawTile));
  const drawReasons = () => refill(left, stage(desk), nearestPhotos(desk.chosen));

  function drawChosen() {
    drawReasons();
    drawAnswer();
  }

  function draw() {
    const title = (...actions) => heading("Classify", "A photo is stored only if you correct it.", actions);
    const pick = (kind) =>
      pickButton("Choose photos", (entries) => add(photosAmong(entries)), { symbol: "upload", kind });
    const camera = button(desk.chosen ? "Camera" : "Use the camera", {
      symbol: "camera",
      onclick: () => void liveCamera(add, signal),
    });
    couldClassify = canClassify();
    if (!couldClassify) {
      fill(
        view,
        title(),
        teachFirst("scan-search", "Nothing to recognise yet", "It needs at least one class before it can classify."),
      );
    } else if (!desk.chosen) {
      const text = "Or paste one. You will see what it is, how sure that is, and why.";
      refill(
        view,
        title(),
        h(".card.tall", dropZone("scan-search", "Drop photos here", text, pick("primary"), camera)),
      );
    } else {
      refill(
        view,
        title(iconButton("trash", "Clear these photos", { onclick: clear }), camera, pick("primary")),
        strip,
        split,
      );
      choose(desk.chosen);
    }
  }

  draw();
  onChange(() => (couldClassify !== canClassify() ? draw() : desk.chosen && choose(desk.chosen)), signal);
  return acceptFiles(view, (entries) => add(photosAmong(entries)), signal);
}

function verdict(result) {
  if (!result) return "…";
  if (result.error) return "Error";
  return result.unknown ? "Unknown" : result.label;
}

/** A function that brings the photo's tile up to date, and returns it. */
function stripTile(item, choose) {
  const label = h("span.clipped");
  const attributes = { type: "button", title: item.file.name, onclick: () => choose(item) };
  const control = h("button", attributes, item.thumbnail, label);
  const tile = h("li", control);
  return (isChosen) => {
    const text = verdict(item.result);
    Object.assign(control, { ariaPressed: isChosen, ariaLabel: `${item.file.name}: ${text}` });
    label.classList.toggle("muted", !item.result?.label);
    if (label.textContent !== text) fill(label, text);
    return tile;
  };
}

function liveCamera(add, signal) {
  return openCamera({
    hint: "It classifies as you move. Take a photo to see the reasons, or to correct it.",
    signal,
    async caption(frame) {
      const [result] = (await predict(frame, { top_k: 1 })).results;
      return result.label ? `${result.label} · ${percent(result.confidence, 0)}` : verdict(result);
    },
    onPhoto(file, dialog) {
      dialog.close();
      add([file]);
    },
  });
}
