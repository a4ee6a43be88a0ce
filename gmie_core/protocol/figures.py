"""The report's figures."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from gmie_core.method import Head
from gmie_core.protocol.datasets import Sample, group_by_label
from gmie_core.protocol.experiment import Results
from gmie_core.protocol.metrics import Estimate
from gmie_core.protocol.report import COMPARED
from gmie_core.protocol.schedule import Schedule
from gmie_core.protocol.variants import OURS, UNAIDED
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.tools.explanation import heat_map

COLOURS = dict(
    zip(
        [*COMPARED, UNAIDED],
        ["#000000", "#e69f00", "#56b4e9", "#009e73", "#0072b2", "#6f4c9b", "#cc79a7", "#d55e00", "#999999"],
        strict=True,
    )
)
ATTENTION_IMAGES = 6


def draw_curves(folder: Path, results: Results) -> None:
    sessions = range(1, len(results.summaries[OURS].runs[0]) + 1)
    accuracy = {name: results.summaries[name].curve("accuracy") for name in COMPARED}
    _lines(folder / "accuracy.png", sessions, accuracy, "Session", "Accuracy on all classes (%)")
    if len(sessions) == 1:
        return
    new = {name: results.summaries[name].curve("new")[1:] for name in [*COMPARED, UNAIDED]}
    _lines(folder / "new-classes.png", sessions[1:], new, "Session", "Accuracy on new classes (%)")
    shots = {name: [Estimate(s.accuracy, 0) for s in curve.values()] for name, curve in results.shots.items()}
    _lines(folder / "shots.png", list(results.shots[OURS]), shots, "Shots a new class", "Final accuracy (%)")


def draw_confusions(folder: Path, results: Results, base_classes: int) -> None:
    figure = Figure((10, 4.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (name, counts) in zip(panels, results.confusions.items(), strict=True):
        shares = 100 * counts / counts.sum(1, keepdim=True).clamp(min=1)
        image = axes.imshow(shares.numpy(), cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
        axes.axhline(base_classes - 0.5, color="#d55e00", linewidth=0.6)
        axes.axvline(base_classes - 0.5, color="#d55e00", linewidth=0.6)
        axes.set(title=name, xlabel="Predicted class (new ones right of the line)")
        axes.locator_params(integer=True)
    panels[0].set_ylabel("True class")
    figure.colorbar(image, label="Share of the true class (%)", shrink=0.8)
    figure.savefig(folder / "confusion.png", dpi=110)


def draw_attention(
    folder: Path, results: Results, schedule: Schedule, names: Sequence[str], embedder: Embedder
) -> None:
    """What drives the true class's score, for the first test image of evenly spaced new classes."""
    groups = group_by_label(schedule.test)
    labels = [label for label in schedule.new_classes if label in groups] or list(groups)
    spaced = labels[:: max(1, len(labels) // ATTENTION_IMAGES)][:ATTENTION_IMAGES]
    figure = Figure((1.9 * len(spaced) + 0.4, 6), layout="constrained")
    grid = figure.subplots(3, len(spaced), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, label in zip(grid.T, spaced, strict=True):
        sample = groups[label][0]
        column[0].set_title(names[label], fontsize=8, parse_math=False)
        photo = sample.decode(256).resize((256, 256))
        for axes in column:
            axes.imshow(photo, extent=(0, 1, 0, 1))
        for axes, head in zip(column[1:], results.heads.values(), strict=True):
            heat = _attention(embedder, head, sample).numpy()
            axes.imshow(
                heat, "inferno", extent=(0, 1, 0, 1), alpha=0.6, interpolation="bicubic", vmin=0, vmax=1
            )
    for axes, name in zip(grid[:, 0], ["Image", *results.heads], strict=True):
        axes.set_ylabel(name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the bundled font lacks some scripts
        figure.savefig(folder / "attention.png", dpi=110)


def _attention(embedder: Embedder, head: Head, sample: Sample) -> Tensor:
    column = head.class_ids.tolist().index(sample.label)
    return heat_map(
        embedder, sample.decode(embedder.input_size), lambda vector: head.scores(vector)[0, column]
    )


def _lines(
    path: Path, xs: Sequence[int], curves: dict[str, list[Estimate]], xlabel: str, ylabel: str
) -> None:
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        mean, spread = np.array([(estimate.mean, estimate.spread) for estimate in curve]).T
        axes.plot(
            xs,
            mean,
            "o-",
            color=COLOURS[name],
            markersize=3,
            linewidth=2 if name == OURS else 1.2,
            label=name,
        )
        axes.fill_between(xs, mean - spread, mean + spread, color=COLOURS[name], alpha=0.12, linewidth=0)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
