// Inbox: photos from daily use and unlabelled piles, to be labelled many at a time.

import { form, getAll } from "../../api.js";
import { ARCHIVE_TYPES, PHOTO_TYPES, isArchive, joined, zip } from "../../files.js";
import { count, quoted } from "../../format.js";
import { html, useState } from "../../preact.js";
import { may } from "../../state/caller.js";
import { useLoad } from "../../state/hooks.js";
import { useProject } from "../../state/project.js";
import { ask } from "../../ui/dialog.js";
import { DropView, DropZone, PickButton, photosAmong } from "../../ui/intake.js";
import { Activity } from "../../ui/job-card.js";
import { Button, Choice, Heading, IconButton, LinkButton, Loaded } from "../../ui/parts.js";
import { ArchiveRemedy } from "../../ui/remedy.js";
import { Board } from "./board.js";
import { Review } from "./review.js";

const ORDERS = { uncertain: "Least certain", groups: "Groups", newest: "Newest", random: "Spot check" };
const QUERIES = {
  uncertain: { order: "uncertain" },
  newest: { order: "newest" },
  random: { order: "newest", only: "random" },
};
const [PHOTOS_A_PAGE, GROUPS_A_PAGE] = [120, 24];
const SPOT_CHECK = "A random share of what was classified. Your labels here measure the accuracy in the field.";

export function InboxView() {
  const project = useProject();
  const review = project.kept(Review);
  const order = review.order.value;
  const [pages, setPages] = useState(1);
  const loaded = useLoad(() => load(project, order, pages), [order, pages]);
  const total = loaded.latest?.total;
  const onEntries = (entries) => addPile(project, entries);
  const pick = (props) => html`
    <${PickButton} accept="${PHOTO_TYPES},${ARCHIVE_TYPES}" onEntries=${onEntries} ...${props} />
  `;

  function chooseOrder(chosen) {
    setPages(1);
    review.order.value = chosen;
  }

  function content({ order: shown, total: size, sections, next, ungrouped }) {
    if (!size)
      return html`
        <${Empty}>
          ${pick({ kind: "primary", symbol: "upload", children: "Choose photos" })}${pick({ folder: true, symbol: "folder", children: "Choose a folder" })}
        <//>
      `;
    return html`
      <div class="actions apart">
        <${Choice} label="Order" options=${ORDERS} value=${order} onChoose=${chooseOrder} />
        <p class="hint">
          ${shown === "random" ? SPOT_CHECK : "Mark the wrong ones and label them, then accept the rest."}
        </p>
      </div>
      <${Board} key=${shown} review=${review} sections=${sections}>
        ${next && html`<${Button} kind="centred" onClick=${() => setPages(pages + 1)}>Show more<//>`}
        ${
          !next &&
          ungrouped > 0 && html`<p class="none">${count(ungrouped, "more photo")} will be grouped after these.</p>`
        }
      <//>
    `;
  }

  const subtitle = total
    ? `${count(total, "photo")} to label`
    : "Label many photos at once, and learn them as one version.";
  return html`
    <${DropView} class="inbox" onEntries=${onEntries}>
      <${Heading} title="Inbox" subtitle=${subtitle}>
        ${
          total > 0 &&
          html`
            <${IconButton} symbol="trash" label="Empty the inbox" onClick=${() => askToEmpty(project, review, total)} />
          `
        }
        <${IconButton} symbol="refresh-cw" label="Look for new photos" onClick=${loaded.reload} />
        ${total > 0 && pick({ symbol: "upload", children: "Add photos" })}
      <//>
      <${Activity} place="inbox" Remedy=${ArchiveRemedy} />
      <${Loaded} from=${loaded} keep>${content}<//>
    <//>
  `;
}

/** A section is { items }, and a group also what it seems to be. */
async function load(project, order, pages) {
  const path = project.path("/inbox");
  if (order !== "groups") {
    const { items, ...rest } = await getAll(path, QUERIES[order], pages * PHOTOS_A_PAGE);
    return { order, sections: [{ items }], ...rest };
  }
  const [{ total }, { items, ...rest }] = await Promise.all([
    getAll(path, QUERIES.newest, 1),
    getAll(`${path}/groups`, {}, pages * GROUPS_A_PAGE),
  ]);
  const section = ({ ids, ...group }) => ({ group, items: ids.map((id) => ({ id, ...group })) });
  return { order, total, sections: items.map(section), ...rest };
}

/** Folders say nothing here, so any number of photos goes as one archive. */
function addPile(project, entries) {
  const start = (title, pack, fields) =>
    project.jobs.start(title, async (send) => send("POST", "/inbox", form({ archive: await pack(), ...fields })), {
      place: "inbox",
      resend: (answers) => start(title, pack, { ...fields, ...answers }),
    });
  for (const { file } of entries.filter(isArchive)) start(`Add ${quoted(file.name)}`, () => file);
  const photos = joined([], photosAmong(entries.filter((entry) => !isArchive(entry))));
  if (photos.length) start(`Add ${count(photos.length, "photo")}`, () => zip(photos));
}

function Empty({ children }) {
  const project = useProject();
  const isCapturing = project.info.capture !== "off";
  const text = isCapturing
    ? "Photos that are sent to be classified arrive here by themselves. You can also drop a folder or an archive of unlabelled ones."
    : "Drop a folder or an archive of unlabelled photos. With capture on, photos that are sent to be classified arrive here too.";
  return html`
    <div class="card tall">
      <${DropZone} symbol="inbox" title="The inbox is empty" text=${text}>
        ${children}
        ${
          !isCapturing &&
          may("admin") && html`<${LinkButton} href=${project.link("settings")}>Set capture<//>`
        }
      <//>
    </div>
  `;
}

function askToEmpty(project, review, total) {
  ask({
    title: "Empty the inbox?",
    text: `Its ${count(total, "photo")}, any that came since, and the labels that are not learned yet are erased for good.`,
    confirm: "Erase",
    danger: true,
    async onSubmit() {
      await project.change("DELETE", "/inbox");
      review.forget(review.decisions.value.keys());
    },
  });
}
