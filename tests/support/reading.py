"""Running the data reader on paths and label files that are given as text."""

from gmie_core.data.listing import Listing, Text, split_path
from gmie_core.data.reader import label_images


def read(images, files=None, level=None):
    """`images` are paths with spaces between; `files` gives the content of the others."""
    texts = {
        split_path(name): Text(content if isinstance(content, bytes) else content.encode())
        for name, content in (files or {}).items()
    }
    return label_images(Listing(list(map(split_path, images.split())), list(texts), texts), level)


def placed(result):
    """In the order of the paths, each class, with a `?` for a test image."""
    return " ".join(
        f"{name}{'?' * (role == 'test')}" for _, (name, role, *_) in sorted(result.labels.items())
    )


def messages(result):
    return [note.message for note in result.notes]
