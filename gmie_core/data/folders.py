"""Which class and role each image has, going by its folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from gmie_core.data.listing import (
    DataError,
    FilePath,
    Label,
    Labelling,
    Level,
    NestedFoldersError,
    Note,
    Role,
    shown,
    stem,
)
from gmie_core.data.names import hinted_role, is_container, key, split_role, words

EXPECTED = "Use `<class>/<image>`, `train/<class>/<image>` with `test/<class>/<image>`, or a label file."
#: So many images beside the class folders in `photos` are strays. More could be a class of their own.
MOST_LOOSE_IMAGES = 3
_COVER = re.compile(r"(cover|folder|logo|banner|preview|thumb|thumbnail|poster|overview)( \w+)?")


def label_by_folders(images: Collection[FilePath], level: Level | None) -> Labelling:
    with_subfolders = {path[:depth] for path in images for depth in range(len(path) - 1)}
    inner = {
        path: path
        for path in images
        if len(path) > 1 and not (path[:-1] in with_subfolders and _COVER.fullmatch(words(stem(path))))
    }
    wrapper = None
    while (unwrapped := _unwrap(inner, level)) is not None:
        wrapper, inner = next(iter(inner.values()))[0], unwrapped

    splits = _find_splits(inner.values())
    placed = _take_out_splits(inner, splits)
    if level is None:
        _refuse_ambiguity([rest for rest, _ in placed.values()], known_level=bool(splits))

    result = Labelling()
    for path in images:
        if path in placed:
            rest, role = placed[path]
            rest = rest[-2:] if level == "leaf" else rest
            result.labels[path] = Label(rest[0], role, rest)
        else:
            result.skip(path, "it is not in a class folder")
    names = {label.name for label in result.labels.values()}
    if len(names) == 1 and is_container(name := str(names.pop())):
        message = f"All the images are taught as one class, '{name}', after their folder. {EXPECTED}"
        result.notes.append(Note("notice", message))
    if level == "leaf":
        _add_groups(result, [rest for rest, _ in placed.values()], None if splits else wrapper)
    return result


def _unwrap(inner: Mapping[FilePath, FilePath], level: Level | None) -> dict[FilePath, FilePath] | None:
    """The paths without a folder that only holds all the others, or None if there is no such folder."""
    tops = {rest[0] for rest in inner.values()}
    if len(tops) != 1:
        return None
    deeper = {path: rest[1:] for path, rest in inner.items() if len(rest) > 2}
    children, loose = {rest[0] for rest in deeper.values()}, len(inner) - len(deeper)
    if split_role(top := tops.pop()):
        # As in `test/photos/Kiwi` or `test/train/Kiwi`. With classes in it, it is a split.
        wraps = min(map(len, inner.values())) > 3 and (len(children) == 1 or all(map(split_role, children)))
    else:
        # A folder with a name of its own may be a class with subfolders. One picture is taken for its cover.
        is_class = level == "top" and all(len(rest) == 2 for rest in deeper.values())
        most_loose = MOST_LOOSE_IMAGES if is_container(top) else 0 if is_class else 1
        few_loose = loose <= most_loose and loose < len(deeper) and len(children) > 1
        wraps = not loose or few_loose or any(split_role(rest[0]) for rest in deeper.values() if rest[2:])
    return deeper if wraps else None


def _find_splits(paths: Collection[FilePath]) -> dict[FilePath, Role]:
    """A class may be called "train": what makes a split is that its images lie in folders below it."""
    own = Counter(path[:-1] for path in paths)
    below: Counter[FilePath] = Counter()
    for folder, count in own.items():
        for depth in range(1, len(folder)):
            below[folder[:depth]] += count
    hinted = {
        folder: role
        for folder, count in below.items()
        if count >= own[folder] and (role := hinted_role(folder[-1]))
    }
    beside = {(folder[:-1], role) for folder, role in hinted.items()}
    splits = {
        folder: role
        for folder, role in hinted.items()
        if split_role(folder[-1]) or {(folder[:-1], "shot"), (folder[:-1], "test")} <= beside
    }
    if splits:
        # `seg_train/seg_train/Kiwi` is what unpacking an archive into a folder of its own name leaves.
        return splits | {
            folder: splits[folder[:-1]] for folder in below if folder[:-1] in splits and folder in hinted
        }
    last = {folder: role for folder in own if (role := split_role(folder[-1]))}
    if len(last) < max(2, len(own)):
        return {}
    if len({folder[:-1] for folder in last}) > 1 and min(map(len, last)) > 1:
        return last  # `Kiwi/train` and `Kiwi/test`
    names = ", ".join(f"'{shown(folder)}'" for folder in sorted(last)[:5])
    raise DataError(f"The folders {names} hold images, but no class folders. {EXPECTED}")


def _take_out_splits(
    inner: Mapping[FilePath, FilePath], splits: Mapping[FilePath, Role]
) -> dict[FilePath, tuple[FilePath, Role]]:
    """Each image's path from its topmost class folder on, and its role."""
    outside: Role | None = None if "shot" in splits.values() else "shot"
    placed = {}
    for path, rest in inner.items():
        depths = [depth for depth in range(len(rest) - 1) if rest[: depth + 1] in splits]
        role = splits[rest[: depths[-1] + 1]] if depths else outside
        folders = [part for depth, part in enumerate(rest[:-1]) if depth not in depths]
        if depths == [0] and len(folders) > 1 and is_container(folders[0]) and not split_role(folders[0]):
            del folders[0]  # `train/images/Kiwi`
        if role and folders:
            placed[path] = ((*folders, rest[-1]), role)
    return placed


def _refuse_ambiguity(paths: Collection[FilePath], known_level: bool) -> None:
    """A folder with subfolders is plainly a class only if it has its own images, and classes beside it."""
    with_own_images = {path[0] for path in paths if len(path) == 2}
    plain = known_level or len(with_own_images) > 1
    for path in paths:
        if len(path) > 2 and not (plain and path[0] in with_own_images):
            raise NestedFoldersError(
                f"It is not clear whether '{shown(path)}' is of the class '{path[0]}' or '{path[-2]}'. "
                f"Set `classes` to `top` for '{path[0]}', or to `leaf` for '{path[-2]}'.",
                {
                    "leaf": sorted({each[-2] for each in paths})[:5],
                    "top": sorted({each[0] for each in paths})[:5],
                },
            )


def _add_groups(result: Labelling, paths: Collection[FilePath], wrapper: str | None) -> None:
    """A class's group is the folder above it. The wrapping folder counts only if no other is there."""
    default = wrapper if all(len(path) == 2 for path in paths) else None
    above: dict[str, dict[str | None, str]] = defaultdict(dict)
    for path in paths:
        above[key(path[-2])].setdefault(path[-3] if len(path) > 2 else default, path[-2])
    for groups in above.values():
        (group, name), *others = groups.items()
        if len({key(each or "") for each in groups}) > 1:
            first, second = (shown((each, name) if each else (name,)) for each in (group, others[0][0]))
            message = (
                f"'{first}' and '{second}' are taught as one class, '{name}', with no group. "
                "If they differ, give the folders different names."
            )
            result.notes.append(Note("notice", message))
        elif group:
            result.details[name] = {"group": group}
