// Every class as a thumbnail.

import { fill, h, icon } from "../dom.js";
import { count, folded } from "../format.js";
import { linkTo, perProject, state } from "../store.js";
import { badge, emptyState, heading, portioned, teachFirst } from "../ui/parts.js";
import { classPicture } from "../ui/pictures.js";

const openFilter = perProject(() => ({ text: "" }));

export async function classesView() {
  const negatives = h("a.button", { href: linkTo("classes", "negatives") }, icon("ban"), "Negative examples");
  if (!state.classes.length) {
    const empty = teachFirst(
      "layout-grid",
      "No classes yet",
      "Each class that you teach appears here with its photos.",
    );
    return h(".view", heading("Classes", "", negatives), empty);
  }
  const filter = openFilter();
  const results = h("div");
  function search() {
    const wanted = folded((filter.text = input.value));
    const found = state.classes.filter(({ name }) => folded(name).includes(wanted));
    const none = () => emptyState("search", "No class has that in its name", "");
    fill(results, found.length ? portioned(h("ul.tiles"), found, tile) : none());
  }
  const attributes = {
    type: "search",
    placeholder: "Find a class",
    "aria-label": "Find a class",
    "data-key": "search",
  };
  const input = h("input", { ...attributes, value: filter.text, oninput: search });
  const photos = state.classes.reduce((sum, { images, test_images }) => sum + images + test_images, 0);
  search();
  const subtitle = `${count(state.classes.length, "class")}, ${count(photos, "photo")}`;
  return h(".view", heading("Classes", subtitle, input, negatives), results);
}

export function statusBadge({ status, unused_images }) {
  if (status === "pending") return badge("Learning", "accent");
  if (status === "inactive") return badge("Not in use", "warn");
  return unused_images > 0 && badge(`${unused_images} unused`, "warn");
}

export const photoCounts = ({ images, test_images }) =>
  count(images, "photo") + (test_images ? ` · ${count(test_images, "test")}` : "");

function tile(item) {
  return h(
    "li",
    h(
      "a.tile",
      { href: linkTo("classes", item.id), class: item.status, title: item.name, "data-key": item.id },
      classPicture(item.id),
      h(".tile-text", h("strong.clamped", item.name), h("span.hint", photoCounts(item))),
      statusBadge(item),
    ),
  );
}
