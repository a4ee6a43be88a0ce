"""`gmie train-base`: train a network on the base classes, and save it as a backbone."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.progress import Progress

from gmie_service.allocator import keep_large_buffers
from gmie_service.cli.bench import DataFolder, DatasetName, Device, Threads


def train_base(
    dataset: DatasetName,
    data: DataFolder,
    output: Annotated[Path, typer.Option(help="The backbone's folder. An unfinished run there resumes.")],
    paper: Annotated[bool, typer.Option("--paper", help="Follow the paper's recipe, not gmie's.")] = False,
    start_from: Annotated[
        Path | None, typer.Option(help="An earlier output for this data, to train further by its recipe.")
    ] = None,
    network: Literal["resnet20", "resnet18"] | None = None,
    pretrained: Annotated[
        bool | None, typer.Option("--pretrained/--scratch", help="Start ResNet18 from ImageNet weights.")
    ] = None,
    input_size: Annotated[int | None, typer.Option(min=32, max=1024)] = None,
    epochs: Annotated[int | None, typer.Option(min=1)] = None,
    batch_size: Annotated[int | None, typer.Option(min=4)] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0)] = None,
    gml: Annotated[float | None, typer.Option(min=0, help="Weight of GML's distance loss; 0 is off.")] = None,
    orthogonality: Annotated[
        float | None, typer.Option(min=0, help="Weight of the orthogonality loss; 0 is off.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32)] = None,
    base_classes: Annotated[
        int | None,
        typer.Option(
            min=2, help="Train on the first so many classes.", show_default="the benchmark's, or all"
        ),
    ] = None,
    held_out: Annotated[
        int, typer.Option(min=0, help="Leave out this many images a class, and score them each epoch.")
    ] = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Train the paper's base session. Options that you leave out follow the data set's recipe."""
    import torch

    from gmie_core.protocol.base_session import BaseSession, training_record
    from gmie_core.protocol.datasets import ProtocolError, load_dataset
    from gmie_core.protocol.recipes import Recipe, choose_recipe, further
    from gmie_core.vision.cores import available_cores
    from gmie_core.vision.errors import BackboneError
    from gmie_core.vision.runtimes.devices import resolve_device

    options: dict[str, Any] = {
        "input_size": input_size,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "gml": gml,
        "orthogonality": orthogonality,
        "seed": seed,
    }
    if start_from and (paper or network or pretrained is not None):
        raise typer.BadParameter(
            "--start-from brings its network and recipe. Leave out the options for those."
        )
    torch.set_num_threads(threads or available_cores())
    keep_large_buffers()
    try:
        if start_from:
            recipe = further(Recipe(**training_record(start_from)["recipe"]))
        else:
            recipe = choose_recipe(dataset, network, pretrained, paper=paper)
        recipe = replace(recipe, **{name: value for name, value in options.items() if value is not None})
        images, target = load_dataset(dataset, data), resolve_device(device)
        for note in images.notes:
            typer.echo(f"Warning: {note}", err=True)
        with Progress() as progress:
            session = BaseSession(
                images, recipe, output, base_classes, held_out, target, progress.track, start_from
            )
            training = session.training
            done = len(training.history) * training.steps
            task = progress.add_task("Training", total=recipe.epochs * training.steps, completed=done)
            for epoch in training.run(lambda: progress.advance(task)):
                held = f", held-out accuracy {session.held_out_accuracy():.1f}%" if held_out else ""
                progress.console.print(
                    f"Epoch {epoch.number}/{recipe.epochs}: loss {epoch.cross_entropy:.3f}, "
                    f"training accuracy {epoch.accuracy:.1f}%{held}, {epoch.seconds:.0f} s"
                )
        session.finish()
    except (ProtocolError, BackboneError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
    typer.echo(f"The backbone is {output.resolve()}")
