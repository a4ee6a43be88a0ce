// Comparing and changing the backbone.

import { quoted } from "../../format.js";
import { html, useState } from "../../preact.js";
import { may } from "../../state/caller.js";
import { useProject } from "../../state/project.js";
import { ask } from "../../ui/dialog.js";
import { Activity } from "../../ui/job-card.js";
import { Button, Card, LinkButton, Notice, Select } from "../../ui/parts.js";
import { PRESETS } from "../../ui/projects.js";

const GAIN =
  "This project is on an earlier or a custom backbone. “Default” tells colours apart, reads the names of your " +
  "classes, and is wrong far less often on everyday photos. Compare the two on your own photos; that changes nothing.";

/** Those who chose one of today's presets are not told to choose again. */
export function UpgradeNotice({ withLink = true }) {
  const project = useProject();
  const link =
    withLink &&
    may("admin") && html`<${LinkButton} href=${project.link("settings")}>Compare<//>`;
  return (
    project.info.preset === null && html`<${Notice} tone="accent" text=${GAIN}>${link}<//>`
  );
}

export function BackboneCard() {
  const project = useProject();
  const { backbone, preset, active_version: version } = project.info;
  const others = Object.fromEntries(Object.entries(PRESETS).filter(([name]) => name !== preset));
  const [picked, setPicked] = useState(null);
  const chosen = picked in others ? picked : Object.keys(others)[0];
  const [body, place] = [{ backbone: chosen }, "backbone"];
  const compare = () =>
    project.jobs.start(`Compare with ${quoted(chosen)}`, (send) => send("POST", "/backbone", body), {
      place,
      dryRun: true,
    }).accepted;
  const change = () =>
    ask({
      title: `Change the backbone to ${quoted(chosen)}?`,
      text:
        "Every photo is learned again, which may take minutes, and a backbone’s first use downloads it. The present " +
        "version answers meanwhile, and you can roll back to it.",
      confirm: "Change",
      onSubmit: () =>
        project.jobs.submit(`Change the backbone to ${quoted(chosen)}`, "POST", "/backbone", body, { place }),
    });
  return html`
    <${Card}
      title="Backbone"
      subtitle="The network that looks at the photos: ${preset ? `${preset}, ` : ""}${backbone}"
    >
      <div class="stack">
        <${UpgradeNotice} withLink=${false} />
        <div class="actions grown">
          <${Select} aria-label="Other backbone" options=${others} value=${chosen} onChoose=${setPicked} />
          <${Button} disabled=${!version} onClick=${compare}>Compare<//>
          <${Button} onClick=${change}>Change<//>
        </div>
        <${Activity} place=${place} />
      </div>
    <//>
  `;
}
