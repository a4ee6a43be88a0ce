"""Which class and role each image of an archive has, going by its folders."""

from collections.abc import Collection

from gmie_service.errors import InvalidError

Path = tuple[str, ...]

ROLES = {"train": "shot", "test": "test"}
SPLITS = {*ROLES, "val", "valid", "validation"}
EXPECTED = "Use `<class>/<image>`, or `train/<class>/<image>` and `test/<class>/<image>`."


def assign(paths: Collection[Path]) -> dict[Path, tuple[str, str]]:
    """The class folder's name and the role, for the paths that lie in a class folder."""
    inner = {path: path for path in paths if len(path) > 1}
    while _is_wrapped(inner.values()):
        inner = {path: rest[1:] for path, rest in inner.items()}
    # A class may be called "train": what makes a split is a level of folders below it.
    split = {path: rest for path, rest in inner.items() if rest[0].casefold() in ROLES and len(rest) > 2}
    if split:
        placed = {path: (rest[1:], ROLES[rest[0].casefold()]) for path, rest in split.items()}
    else:
        placed = {path: (rest, "shot") for path, rest in inner.items()}
    _refuse_ambiguity([rest for rest, _ in placed.values()], known_level=bool(split))
    return {path: (rest[0], role) for path, (rest, role) in placed.items()}


def _is_wrapped(paths: Collection[Path]) -> bool:
    tops = {path[0] for path in paths}
    if len(tops) != 1:
        return False
    return min(map(len, paths)) > (3 if tops.pop().casefold() in ROLES else 2)


def _refuse_ambiguity(paths: Collection[Path], known_level: bool) -> None:
    """A folder with subfolders is plainly a class only if it has its own images, and classes beside it."""
    with_own_images = {path[0] for path in paths if len(path) == 2}
    if (
        not known_level
        and len(with_own_images) > 1
        and {name.casefold() for name in with_own_images} <= SPLITS
    ):
        raise InvalidError(
            f"The folders {sorted(with_own_images)} hold images, but no class folders. {EXPECTED}"
        )
    plain = known_level or len(with_own_images) > 1
    for path in paths:
        if len(path) > 2 and not (plain and path[0] in with_own_images):
            raise InvalidError(
                f"It is not clear whether '{'/'.join(path)}' is of the class '{path[0]}' or '{path[-2]}'. "
                f"{EXPECTED}"
            )
