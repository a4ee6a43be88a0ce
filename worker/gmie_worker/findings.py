"""What a person should know about the images that a job brought: copies, odd ones and look-alikes."""

from collections import Counter
from collections.abc import Iterator

import torch

from gmie_core.method import Calibration, CrossValidation
from gmie_core.method.diagnosis import MIN_IMAGES, lookalikes, outliers, suspicion
from gmie_core.method.held_out import HeldOut
from gmie_core.method.scenes import nearly_one_picture
from gmie_service.accuracy.holdout import Holdout
from gmie_service.registry.names import quoted
from gmie_service.registry.plans import Finding
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.evaluation import Sample
from gmie_worker.job_inputs import JobInputs

MAX_OF_A_KIND = 20
MAX_LOOKALIKES = 3
OFTEN = 0.1


def _brought(inputs: JobInputs) -> set[int]:
    """The images that the job added or moved. Warnings about others were given by their own jobs."""
    return {*inputs.selection.new_shots, *inputs.plan.learn_images}


def copies(inputs: JobInputs, holdout: Holdout, embeddings: EmbeddingCache) -> Iterator[Finding]:
    brought = _brought(inputs)
    pairs = [pair for pair in holdout.copies.items() if not brought.isdisjoint(pair)]
    named = pairs[:MAX_OF_A_KIND]
    files = embeddings.files([image for pair in named for image in pair])
    for test, shot in named:
        class_id = inputs.selection.tests[test]
        yield Finding(
            kind="copy",
            message=f"The test image '{files[test].filename}' is a copy of the shot '{files[shot].filename}' "
            f"of '{inputs.names[class_id]}', so it does not count toward accuracy.",
            class_ids=[class_id],
            image_id=test,
        )
    if len(pairs) > len(named):
        yield Finding(kind="copy", message=f"{len(pairs) - len(named)} more test images are copies of shots.")


def out_of_place(
    inputs: JobInputs,
    sample: Sample,
    validation: CrossValidation,
    holdout: Holdout,
    calibration: Calibration,
    embeddings: EmbeddingCache,
) -> Iterator[Finding]:
    held, images = HeldOut.joined([validation, holdout.held]), [*sample.shots, *inputs.selection.tests]
    brought, names = _brought(inputs), inputs.names
    rows = [row for row in outliers(held, calibration) if images[row] in brought][:MAX_OF_A_KIND]
    files = embeddings.files([images[row] for row in rows])
    suggested = suspicion(held, calibration)[1]
    for row in rows:
        image, own, other = images[row], int(held.labels[row]), int(suggested[row])
        shots = "the other shots" if image in sample.shots else "the shots"
        rather = "" if other < 0 else f", and more like '{names[other]}'"
        yield Finding(
            kind="outlier",
            message=f"'{files[image].filename}' looks unlike {shots} of '{names[own]}'{rather}. "
            "Move or delete it if it is a mistake.",
            class_ids=[own] if other < 0 else [own, other],
            image_id=image,
        )


def confusions(
    inputs: JobInputs,
    sample: Sample,
    validation: CrossValidation,
    holdout: Holdout,
    calibration: Calibration,
    embeddings: EmbeddingCache,
) -> Iterator[Finding]:
    """Only for classes that the parent had too few shots of to judge, so that no warning is repeated."""
    selection, names = inputs.selection, inputs.names
    known = Counter(selection.parent.shots.values())
    fresh = {class_id for class_id in selection.new_shots.values() if known[class_id] < MIN_IMAGES}
    held = HeldOut.joined([validation, holdout.held[torch.from_numpy(holdout.results.counted)]])
    pairs = lookalikes(held, calibration, fresh)[:MAX_LOOKALIKES]
    news = len(known) < 2 or bool(pairs) or _often_wrong(held)
    if fresh and news and nearly_one_picture(embeddings.signatures(sample.shots), validation.labels):
        yield Finding(
            kind="region",
            message="The shots of all classes are nearly the same picture, which makes them hard to tell "
            "apart. Give the project a region around the part that differs.",
        )
        return
    for new, other in pairs:
        yield Finding(
            kind="lookalike",
            message=f"'{names[new]}' is easily confused with '{names[other]}'. "
            "Add photos that show the difference, or merge them.",
            class_ids=[new, other],
        )


def _often_wrong(held: HeldOut) -> bool:
    return bool((held.predicted != held.labels)[held.scored].float().mean() > OFTEN)


def one_scene(inputs: JobInputs, unmeasured: set[int]) -> Iterator[Finding]:
    """`unmeasured` are the classes that have one scene and no test image."""
    if class_ids := sorted(unmeasured.intersection(inputs.selection.new_shots.values())):
        names = quoted([inputs.names[class_id] for class_id in class_ids], MAX_OF_A_KIND)
        yield Finding(
            kind="one_scene",
            message=f"The accuracy of {names} cannot be estimated from a single scene. "
            "Add a photo from another place or day.",
            class_ids=class_ids,
        )
