// The webcam.

import { pause } from "../api.js";
import { entryOf } from "../files.js";
import { html, useLayoutEffect, useRef, useState } from "../preact.js";
import { Dialog, openDialog } from "./dialog.js";
import { Button, Notice } from "./parts.js";

const REASONS = {
  NotAllowedError: "The browser may not use the camera. Allow it in this site’s settings.",
  NotFoundError: "No camera was found.",
  NotReadableError: "Another program is using the camera.",
};
const INSECURE = "Browsers allow the camera only over HTTPS or on localhost. On a phone, “Choose photos” opens it too.";

/**
 * `onPhoto(entry, close)` gets each photo that is taken. `caption(frame)`, if given, is asked again and again for a
 * text to lay over the picture.
 */
export const CameraButton = ({ children, ...props }) => html`
  <${Button} symbol="camera" onClick=${() => openDialog(Camera, props)}>${children}<//>
`;

function Camera({ onPhoto, caption, hint, close }) {
  const [video, shutter, taken] = [useRef(), useRef(), useRef(0)];
  const [problem, setProblem] = useState(navigator.mediaDevices ? null : INSECURE);
  const [isReady, setReady] = useState(false);
  const [text, setText] = useState("");

  useLayoutEffect(() => {
    if (problem) return undefined;
    const [element, wanted] = [video.current, { video: { facingMode: "environment", width: 1280 } }];
    const streaming = navigator.mediaDevices.getUserMedia(wanted).then(
      (stream) => (element.srcObject = stream),
      (error) => setProblem(REASONS[error.name] ?? error.message),
    );
    return () => streaming.then((stream) => stream?.getTracks().forEach((track) => track.stop()));
  }, []);

  useLayoutEffect(() => {
    let isLive = isReady;
    async function describe() {
      while (isLive) {
        setText(await caption(await frameOf(video.current)).catch((error) => error.message));
        await pause(250);
      }
    }
    if (isReady) shutter.current.focus();
    if (caption) describe();
    return () => (isLive = false);
  }, [isReady]);

  async function takePhoto() {
    video.current.animate({ opacity: [0.3, 1] }, 250);
    onPhoto(entryOf(await frameOf(video.current)), close);
    if (!caption) setText(`${++taken.current} taken`);
  }

  return html`
    <${Dialog} title="Camera" wide close=${close}>
      <div class="stack">
        ${problem && html`<${Notice} tone="bad" role="alert" text=${problem} />`}
        <div class="viewfinder" hidden=${Boolean(problem)}>
          <video ref=${video} autoplay playsinline muted onLoadedData=${() => setReady(true)} />
          <output class="caption">${text || null}</output>
        </div>
        <p class="hint">${hint}</p>
        <div class="actions end">
          <${Button} onClick=${close}>Done<//>
          <${Button} ref=${shutter} kind="primary" symbol="camera" disabled=${!isReady} onClick=${takePhoto}>
            Take photo
          <//>
        </div>
      </div>
    <//>
  `;
}

async function frameOf(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return new File([blob], `camera-${new Date().toISOString().replaceAll(":", "-")}.jpg`, { type: blob.type });
}
