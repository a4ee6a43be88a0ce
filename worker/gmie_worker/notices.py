"""What a job says of its own course, as opposed to its accuracy: what it left out, kept or did not change."""

from collections.abc import Iterator, Sequence

from gmie_service.registry.names import counted, quoted
from gmie_service.registry.plans import Finding
from gmie_worker.embedding_cache import UnreadableImagesError
from gmie_worker.job_images import JobImages
from gmie_worker.job_inputs import JobInputs

MAX_OF_A_KIND = 100


def unreadable(error: UnreadableImagesError) -> dict[int, Finding]:
    return {
        image: Finding(
            kind="unreadable",
            message=f"Left out '{error.filenames[image]}': {cause}. Delete it, and send it again.",
            image_id=image,
        )
        for image, cause in error.causes.items()
    }


def unchanged(inputs: JobInputs) -> list[Finding]:
    if inputs.parent is None:
        return []
    message = f"Nothing changed, so no version was made and version {inputs.parent.number} stays active."
    return [Finding(kind="unchanged", message=message)]


def class_changes(inputs: JobInputs) -> Iterator[Finding]:
    """Classes that the parent answers with, and that lose all their shots without being deleted or merged."""
    selection = inputs.selection
    inherited = {inputs.merged.get(class_id, class_id) for class_id in selection.parent.class_ids}
    expected = inherited - inputs.deleted_classes - set(inputs.plan.delete_classes)
    if refilled := sorted(selection.refilled):
        names = quoted([inputs.names[each] for each in refilled], MAX_OF_A_KIND)
        message = f"No learned shot of {names} is left, so its unused shots are learned instead."
        yield Finding(kind="notice", message=message, class_ids=refilled)
    if left := sorted(expected - selection.training_set.class_ids):
        names = quoted([inputs.names[each] for each in left], MAX_OF_A_KIND)
        message = f"The model no longer knows {names}: no shot is left. Add photos to teach it."
        yield Finding(kind="class_left", message=message, class_ids=left)


def unused_after_merge(inputs: JobInputs) -> Iterator[Finding]:
    """Shots that were rolled back or held back stay unused, which a merge does not lead one to expect."""
    for source, target in inputs.plan.merges.items() if inputs.merged_unused else ():
        yield Finding(
            kind="notice",
            message=f"The model does not use {counted(inputs.merged_unused, 'shot')} of "
            f"'{inputs.names[source]}', and did not before. Restore '{inputs.names[target]}' to learn all.",
            class_ids=[target],
        )


def with_files(findings: Sequence[Finding], inputs: JobInputs, images: JobImages) -> list[Finding]:
    """Says which file each is about. An image without a row cannot be fetched later, and loses its id."""
    files = images.files({each.image_id for each in findings if each.image_id is not None})
    return [
        each
        if each.image_id is None
        else each.model_copy(
            update={
                "filename": files[each.image_id].filename,
                "file_index": inputs.plan.file_indexes.get(each.image_id),
                "image_id": None if each.image_id in inputs.unsaved.images else each.image_id,
            }
        )
        for each in findings
    ]
