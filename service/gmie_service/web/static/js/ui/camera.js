// The webcam.

import { fill, h } from "../dom.js";
import { openDialog } from "./dialog.js";
import { button } from "./parts.js";
import { toast } from "./tray.js";

const REASONS = {
  NotAllowedError: "The browser may not use the camera. Allow it in this site’s settings.",
  NotFoundError: "No camera was found.",
  NotReadableError: "Another program is using the camera.",
};
const INSECURE = "Browsers allow the camera only over HTTPS or on localhost. On a phone, “Choose photos” opens it too.";

/**
 * Opens the camera in a dialog. `onPhoto(file, dialog)` gets each photo that is taken.
 * `caption(frame)`, if given, is asked again and again for a text to lay over the picture.
 */
export async function openCamera({ onPhoto, caption, hint, signal }) {
  if (!navigator.mediaDevices) return toast(INSECURE, "bad");
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment", width: 1280 } });
  } catch (error) {
    return toast(REASONS[error.name] ?? error.message, "bad");
  }
  const stop = () => stream.getTracks().forEach((track) => track.stop());
  if (signal.aborted) return stop();

  const video = Object.assign(h("video", { autoplay: true, playsinline: true }), { muted: true, srcObject: stream });
  const overlay = h("output.caption");
  let taken = 0;
  async function takePhoto() {
    const file = await frameOf(video);
    video.animate({ opacity: [0.3, 1] }, 250);
    if (!caption) fill(overlay, `${++taken} taken`);
    onPhoto(file, dialog);
  }
  const shutter = button("Take photo", { kind: "primary", symbol: "camera", disabled: true, onclick: takePhoto });
  const done = button("Done", { onclick: () => dialog.close() });
  const dialog = openDialog(
    "Camera",
    h(".stack", h(".viewfinder", video, overlay), h("p.hint", hint), h(".actions.end", done, shutter)),
  );
  dialog.classList.add("wide");
  dialog.addEventListener("close", stop);
  signal.addEventListener("abort", () => dialog.close());

  await new Promise((resolve) => (video.onloadeddata = resolve));
  shutter.disabled = false;
  shutter.focus();
  while (caption && dialog.open) {
    fill(overlay, await caption(await frameOf(video)).catch((error) => error.message));
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

async function frameOf(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return new File([blob], `camera-${new Date().toISOString().replaceAll(":", "-")}.jpg`, { type: blob.type });
}
