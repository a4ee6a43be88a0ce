// One stored photo, in a dialog.

import { download } from "../api.js";
import { h } from "../dom.js";
import { bytes, moment, quoted } from "../format.js";
import { runJob } from "../jobs.js";
import { projectPath, state } from "../store.js";
import { classInput, existingClass } from "../ui/class-input.js";
import { ask, openDialog } from "../ui/dialog.js";
import { button, choice, field } from "../ui/parts.js";
import { storedPicture } from "../ui/pictures.js";

const ROLES = { shot: "Taught photo", test: "Test photo", negative: "Negative" };

export function openPhoto(image) {
  const { id, filename, size, created_at } = image;
  const instead = (next) => () => {
    dialog.close();
    next(image);
  };
  const save = () => download(projectPath(`/images/${id}/content`), filename.split("/").at(-1));
  const dialog = openDialog(
    filename,
    h(
      ".stack",
      h(".backdrop", h(".frame", storedPicture(id, { alt: filename, size: 1024 }))),
      h("p.hint", `${bytes(size)} · added ${moment(created_at)}`),
      h(
        ".actions.end",
        button("Original", { symbol: "download", onclick: save }),
        button("Move", { symbol: "folder-input", onclick: instead(askToMove) }),
        button("Delete", { symbol: "trash", onclick: instead(askToDelete) }),
      ),
    ),
  );
  dialog.classList.add("wide");
}

function askToMove({ id, filename, class_id, role }) {
  const name = classInput({
    placeholder: state.classById.get(class_id)?.name,
    required: !class_id,
    disabled: role === "negative",
  });
  function chooseRole(chosen) {
    role = chosen;
    name.disabled = role === "negative";
  }
  ask({
    title: `Move ${quoted(filename)}`,
    fields: [field("Class", name), choice("Use", ROLES, role, chooseRole)],
    confirm: "Move",
    onSubmit() {
      const body =
        role === "negative" ? { role } : { role, class_id: name.value ? existingClass(name.value).id : class_id };
      runJob(`Move ${quoted(filename)}`, "PATCH", `/images/${id}`, { body });
    },
  });
}

function askToDelete({ id, filename }) {
  ask({
    title: `Delete ${quoted(filename)}?`,
    text: "The photo is erased for good, and a new version is made without it.",
    confirm: "Delete",
    danger: true,
    onSubmit: () => void runJob(`Delete ${quoted(filename)}`, "DELETE", `/images/${id}`),
  });
}
