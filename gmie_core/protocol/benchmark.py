"""One whole benchmark: from a schedule and a backbone to a folder with the report."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gmie_core.protocol.datasets import Dataset, ProtocolError
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.protocol.experiment import Experiment, Results
from gmie_core.protocol.figures import draw_attention, draw_confusions, draw_curves
from gmie_core.protocol.report import Setup, write_report
from gmie_core.protocol.schedule import Schedule
from gmie_core.protocol.variants import ClassNames
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.encoders.resnet import is_trained, read_manifest


def run_benchmark(
    dataset: Dataset,
    schedule: Schedule,
    embedder: Embedder,
    seeds: int,
    folder: Path,
    track: Callable[..., Iterable],
    *,
    names: bool = True,
    crops: bool = True,
    brief: bool = False,
    methods: Sequence[str] = (),
) -> Results:
    """`track(items, description=...)` yields the items and may show progress.

    With `names`, a backbone that reads text is given the classes' names. A `brief` report has only gmie's own
    variants, and no figures. With `methods` it is brief, and has gmie and those.
    """
    brief = brief or bool(methods)
    source = Path(embedder.name)
    training = read_manifest(source)["training"] if is_trained(source) else None
    if training and training["classes"] == dataset.classes:
        _refuse_leak(source, training, schedule)
    class_names = ClassNames.embed(embedder, dataset.classes) if names else None
    experiment = Experiment(schedule, seeds, class_names, embedder.device, brief=brief, chosen=methods)
    folder.mkdir(parents=True, exist_ok=True)
    samples, cropped = experiment.samples()
    embeddings = Embeddings(
        embedder, samples, partial(track, description="Embedding"), cropped if crops else ()
    )
    results = experiment.run(embeddings, partial(track, description="Methods"))
    setup = Setup(
        dataset=dataset.name,
        backbone=embedder.describe(),
        classes=[dataset.classes[label] for labels in schedule.classes for label in labels],
        session_classes=[len(labels) for labels in schedule.classes],
        session_images=[len(session) for session in schedule.sessions(0)],
        listed_shots=bool(schedule.listed),
        scored_images=len(schedule.test),
        held_out=schedule.held_out > 0,
        seeds=seeds,
        names=class_names is not None,
        crops=crops,
        brief=brief,
        training=training
        and {key: training[key] for key in ("earlier", "recipe", "epochs") if key in training},
    )
    write_report(folder, setup, results)
    if not brief:
        draw_curves(folder, results)
        draw_confusions(folder, results, len(schedule.classes[0]))
        draw_attention(folder, results, schedule, dataset.classes, embedder)
    return results


def _refuse_leak(folder: Path, training: dict[str, Any], schedule: Schedule) -> None:
    """A network trained on this data must have seen neither the new classes nor the scored images."""
    if any(label < training["base_classes"] for label in schedule.new_classes):
        raise ProtocolError(
            f"{folder} was trained on the first {training['base_classes']} classes, so they cannot be new. "
            "Give train-base and bench the same --base-classes."
        )
    if schedule.held_out > training["held_out"]:
        raise ProtocolError(
            f"{folder} was trained on all but {training['held_out']} images a class, so {schedule.held_out} "
            "cannot be held out. Give train-base and bench the same --held-out."
        )
