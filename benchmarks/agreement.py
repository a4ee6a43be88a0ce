"""Accuracy of the tuned runtime and of other presets against float32, also across runtimes."""

from itertools import product
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

from benchmarks.harness import print_table
from gmie_core.method import Head, run_session
from gmie_core.protocol.datasets import Sample, group_by_label, load_dataset
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.vision.cores import available_cores
from gmie_core.vision.embedding import Embedder, Encoder, load_embedder
from gmie_core.vision.runtimes.graph_cache import network_graph
from gmie_core.vision.runtimes.onnx_runtime import OnnxRuntime

SHOTS = 5


def first_of_each_class(samples: list[Sample], count: int) -> list[Sample]:
    return [sample for group in group_by_label(samples).values() for sample in group[:count]]


def draw_shots(labels: Tensor, seed: int) -> Tensor:
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    return torch.cat([order[labels[order] == label][:SHOTS] for label in labels.unique()])


def in_float32(encoder: Encoder, threads: int) -> Encoder:
    """On a graph that equals torch to rounding, and runs faster."""
    if encoder.runtime != "onnx-int8":
        return encoder
    return Encoder(encoder.source, OnnxRuntime(network_graph(encoder.source, allow_int8=False), threads))


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/ and cifar100/.")],
    presets: Annotated[str, typer.Option(help="Others to measure, with commas.")] = "",
    datasets: str = "grocery,cifar100",
    seeds: int = 10,
    train_per_class: int = 16,
    test_per_class: int = 25,
    threads: int = available_cores(),
) -> None:
    tuned = load_embedder("default", threads=threads)
    reference = Embedder([in_float32(encoder, threads) for encoder in tuned.encoders])
    embedders = {"float32": reference, "tuned": tuned}
    pairs = list(product(embedders, repeat=2))
    for preset in presets.replace(",", " ").split():
        embedders[preset] = load_embedder(preset, threads=threads)
        pairs.append((preset, preset))

    for name in datasets.split(","):
        dataset = load_dataset("folders", data / name)
        train = first_of_each_class(dataset.train, train_per_class)
        test = first_of_each_class(dataset.test, test_per_class)
        cached = {key: Embeddings(embedder, train + test) for key, embedder in embedders.items()}
        answers: dict[tuple[str, str], list[Tensor]] = {pair: [] for pair in pairs}
        for teacher, seed in product(embedders, range(seeds)):
            vectors, labels = cached[teacher].of(train)
            shots = draw_shots(labels, seed)
            head = Head(run_session(None, vectors[shots], labels[shots]).state)
            for asked in (asked for taught, asked in pairs if taught == teacher):
                answers[teacher, asked].append(head.classify(cached[asked].of(test)[0]))

        truth, exact = cached["tuned"].of(test)[1], torch.stack(answers["float32", "float32"])
        rows = []
        for pair, by_seed in answers.items():
            given = torch.stack(by_seed)
            accuracy = 100 * (given == truth).float().mean(1)
            change = accuracy - 100 * (exact == truth).float().mean(1)
            spread = f"{change.mean():+.2f} ({change.min():+.1f} to {change.max():+.1f})"
            rows.append(
                [*pair, f"{accuracy.mean():.2f}", spread, f"{100 * (given == exact).float().mean():.1f}"]
            )
        print(f"{name}: {SHOTS} shots a class, {seeds} draws, {len(test):,} test images, {tuned.runtime}\n")
        print_table(["Taught on", "Asked on", "Top-1, %", "Change (range of draws)", "Same answer, %"], rows)


if __name__ == "__main__":
    typer.run(main)
