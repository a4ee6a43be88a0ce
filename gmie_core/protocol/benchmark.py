"""One whole benchmark: from a schedule and a backbone to a folder with the report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from gmie_core.protocol.datasets import Dataset, ProtocolError
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.protocol.experiment import Experiment, Results
from gmie_core.protocol.figures import draw_attention, draw_confusions, draw_curves
from gmie_core.protocol.report import Setup, write_report
from gmie_core.protocol.schedule import Schedule
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.resnet import is_trained, read_manifest


def run_benchmark(
    dataset: Dataset,
    schedule: Schedule,
    embedder: Embedder,
    seeds: int,
    folder: Path,
    track: Callable[..., Iterable],
) -> Results:
    """`track(items, description=...)` yields the items and may show progress."""
    _refuse_leak(dataset, schedule, embedder)
    folder.mkdir(parents=True, exist_ok=True)
    experiment = Experiment(schedule, seeds, embedder.device)
    embeddings = Embeddings(embedder, experiment.samples(), partial(track, description="Embedding"))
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
    )
    write_report(folder, setup, results)
    draw_curves(folder, results)
    draw_confusions(folder, results, len(schedule.classes[0]))
    draw_attention(folder, results, schedule, dataset.classes, embedder)
    return results


def _refuse_leak(dataset: Dataset, schedule: Schedule, embedder: Embedder) -> None:
    """A network trained on this data must have seen neither the new classes nor the scored images."""
    folder = Path(embedder.name)
    if (
        not is_trained(folder)
        or (training := read_manifest(folder)["training"])["classes"] != dataset.classes
    ):
        return
    if min(schedule.new_classes) < training["base_classes"]:
        raise ProtocolError(
            f"{folder} was trained on the first {training['base_classes']} classes, so they cannot be new. "
            "Give train-base and bench the same --base-classes."
        )
    if schedule.held_out > training["held_out"]:
        raise ProtocolError(
            f"{folder} was trained on all but {training['held_out']} images a class, so {schedule.held_out} "
            "cannot be held out. Give train-base and bench the same --held-out."
        )
