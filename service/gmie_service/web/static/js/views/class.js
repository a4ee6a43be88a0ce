// One class, or the negative examples: the photos and the ways to mend them.

import { call, getAll } from "../api.js";
import { h, icon } from "../dom.js";
import { count, quoted } from "../format.js";
import { runJob } from "../jobs.js";
import { linkTo, projectPath, refresh, state } from "../store.js";
import { classInput, existingClass } from "../ui/class-input.js";
import { ask } from "../ui/dialog.js";
import { badge, button, card, emptyState, field, heading, notice, portioned } from "../ui/parts.js";
import { storedPicture } from "../ui/pictures.js";
import { photoCounts } from "./classes.js";
import { openPhoto } from "./photo.js";

const backLink = () => h("a.back", { href: linkTo("classes") }, icon("arrow-left"), "All classes");
const addLink = (argument) => h("a.button.primary", { href: linkTo("teach", argument) }, icon("plus"), "Add photos");

export async function classView({ argument }) {
  if (argument === "negatives") return negativesView();
  const item = state.classById.get(argument);
  if (!item)
    return h(".view", backLink(), h(".card", emptyState("search", "No such class", "It was deleted or merged.")));
  const { items } = await getAll(projectPath("/images"), { class_id: item.id });
  const withRole = (wanted) => items.filter(({ role }) => role === wanted);
  return h(
    ".view",
    backLink(),
    heading(
      item.name,
      photoCounts(item),
      button("Rename", { symbol: "pencil", onclick: () => askToRename(item) }),
      state.classes.length > 1 && button("Merge", { symbol: "merge", onclick: () => askToMerge(item) }),
      button("Delete", { symbol: "trash", onclick: () => askToDelete(item) }),
      addLink(item.id),
    ),
    restoreNotice(item),
    gallery("Taught photos", "Choose one to see it, move it or delete it.", withRole("shot")),
    gallery("Test photos", "Never learned. When every class has some, accuracy is measured.", withRole("test")),
  );
}

async function negativesView() {
  const { items } = await getAll(projectPath("/images"), { role: "negative" });
  return h(
    ".view",
    backLink(),
    heading("Negative examples", "Photos like these are called unknown.", addLink("negatives")),
    gallery("Photos", "Choose one to see it, move it or delete it.", items),
  );
}

function gallery(title, text, images) {
  const tile = (image) =>
    h(
      "li",
      h(
        "button.tile",
        {
          type: "button",
          "aria-label": image.filename,
          title: image.filename,
          "data-key": image.id,
          onclick: () => openPhoto(image),
        },
        storedPicture(image.id),
        image.role !== "test" && !image.learned && badge("Unused", "warn"),
      ),
    );
  return card(
    title,
    text,
    null,
    images.length ? portioned(h("ul.tiles.small"), images, tile) : h("p.none", "None yet"),
  );
}

function restoreNotice({ id, name, status, unused_images }) {
  if (status === "pending") return notice("accent", "This class is being learned.");
  if (!unused_images) return null;
  const text =
    status === "inactive"
      ? "The active version does not know this class. Its photos are kept."
      : `The active version has not learned ${count(unused_images, "photo")} of this class.`;
  const onclick = () => runJob(`Restore ${quoted(name)}`, "POST", `/classes/${id}/restore`);
  return notice("warn", text, button("Restore", { symbol: "rotate-ccw", onclick }));
}

function askToRename({ id, name }) {
  ask({
    title: "Rename the class",
    text: "Every version answers with the new name at once.",
    fields: field(
      "Name",
      h("input", { name: "name", value: name, required: true, onfocus: ({ target }) => target.select() }),
    ),
    confirm: "Rename",
    async onSubmit(body) {
      await call("PATCH", projectPath(`/classes/${id}`), { body });
      await refresh();
    },
  });
}

function askToMerge({ id, name }) {
  ask({
    title: `Merge ${quoted(name)}`,
    text: "Its photos go to the other class, and its name is gone. A rollback does not undo this.",
    fields: field("Into", classInput({ required: true })),
    confirm: "Merge",
    danger: true,
    onSubmit(values) {
      const target = existingClass(values.name);
      if (target.id === id) throw new Error("Choose another class than this one.");
      const title = `Merge ${quoted(name)} into ${quoted(target.name)}`;
      leaveFor(linkTo("classes", target.id), title, "POST", `/classes/${id}/merge`, { into: target.id });
    },
  });
}

function askToDelete({ id, name, images, test_images }) {
  ask({
    title: `Delete ${quoted(name)}?`,
    text: `The class and its ${count(images + test_images, "photo")} are erased for good. A rollback does not bring them back.`,
    confirm: "Delete",
    danger: true,
    onSubmit: () => leaveFor(linkTo("classes"), `Delete ${quoted(name)}`, "DELETE", `/classes/${id}`),
  });
}

/** Starts a job that ends this class, and leaves its view once the service has accepted it. */
function leaveFor(address, title, method, path, body) {
  runJob(title, method, path, { body, onAccepted: () => (location.hash = address) });
}
