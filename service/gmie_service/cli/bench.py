"""`gmie bench`: the few-shot class-incremental protocol, with baselines and a report."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.progress import track
from rich.table import Table

DatasetName = Annotated[
    Literal["cifar100", "miniimagenet", "cub200", "folders"],
    typer.Argument(help="A benchmark, or 'folders' for your own class folders."),
]
DataFolder = Annotated[Path, typer.Argument(help="The folder that holds the data.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(envvar="GMIE_DEVICE")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.", show_default="all cores")]


def bench(
    dataset: DatasetName,
    data: DataFolder,
    output: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("report"),
    backbone: Annotated[str, typer.Option(help="A preset, a timm name, or train-base's output.")] = "default",
    shots_from: Annotated[
        Path | None, typer.Option(help="An index_list folder, or a file of lines 'session path'.")
    ] = None,
    base_classes: Annotated[
        int | None, typer.Option(min=1, help="Classes in the base session. All of them make it the only one.")
    ] = None,
    ways: Annotated[int | None, typer.Option(min=1, help="Classes in each later session.")] = None,
    shots: Annotated[int | None, typer.Option(min=1, help="Images of a new class.", show_default="5")] = None,
    base_images: Annotated[
        int | None, typer.Option(min=1, help="Most images of a base class.", show_default="all")
    ] = None,
    test_images: Annotated[
        int | None, typer.Option(min=1, help="Most test images of a class.", show_default="all")
    ] = None,
    held_out: Annotated[
        int, typer.Option(min=0, help="Score this many training images a class, and no test image.")
    ] = 0,
    seeds: Annotated[int, typer.Option(min=1, help="Runs, each with its own draw of the shots.")] = 5,
    names: Annotated[
        bool, typer.Option(help="Use class names as evidence, if the backbone reads text.")
    ] = True,
    crops: Annotated[bool, typer.Option(help="Add crops of the shots, as the service does.")] = True,
    brief: Annotated[
        bool, typer.Option("--brief", help="Run only gmie's variants, and draw no figures.")
    ] = False,
    method: Annotated[
        list[str] | None, typer.Option(help="Run only gmie and this row of the report. May be repeated.")
    ] = None,
    runtime: Annotated[Literal["auto", "torch"], typer.Option(help="'torch' is eager float32.")] = "auto",
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Run the paper's protocol and the usual baselines, and write a report."""
    import torch

    from gmie_core.protocol.benchmark import run_benchmark
    from gmie_core.protocol.datasets import ProtocolError, load_dataset
    from gmie_core.protocol.report import MEASURES, headline
    from gmie_core.protocol.schedule import make_schedule
    from gmie_core.vision.cores import available_cores
    from gmie_core.vision.embedding import load_embedder
    from gmie_core.vision.encoders.resnet import is_trained
    from gmie_core.vision.errors import BackboneError
    from gmie_service.logs import configure_logging

    if is_trained(Path(backbone)):  # or a folder named resnet18 would be taken for timm's pretrained one
        backbone = str(Path(backbone).resolve())
    configure_logging("info")
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    try:
        images = load_dataset(dataset, data)
        for note in images.notes:
            typer.echo(f"Warning: {note}", err=True)
        schedule = make_schedule(
            images,
            shots_from=shots_from,
            base_classes=base_classes,
            ways=ways,
            shots=shots,
            base_images=base_images,
            test_images=test_images,
            held_out=held_out,
        )
        torch.set_num_threads(threads or available_cores())
        embedder = load_embedder(backbone, device=device, runtime=runtime, threads=threads)
        results = run_benchmark(
            images,
            schedule,
            embedder,
            seeds,
            output,
            track,
            names=names,
            crops=crops,
            brief=brief,
            methods=method or (),
        )
    except (ProtocolError, BackboneError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
    table = Table("Method", *MEASURES.values())
    for name in headline(results):
        means = (results.summaries[name].final(measure).mean for measure in MEASURES)
        table.add_row(name, *("-" if math.isnan(mean) else f"{mean:.2f}" for mean in means))
    console.print(table)
    console.print(f"The report is {output / 'report.md'}")
