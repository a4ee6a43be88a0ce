"""`gmie gpu-check`."""

from typing import Annotated

import typer
from rich import print as show
from rich.table import Table


def gpu_check(
    device: Annotated[str, typer.Option(help="cuda, or cuda:N for another card.")] = "cuda",
    seconds: Annotated[float, typer.Option(min=0, help="For each timing.")] = 1,
) -> None:
    """Test this machine's GPU, and time it beside eager torch. Needs no download and no service."""
    import torch

    from gmie_core.vision.cores import available_cores
    from gmie_core.vision.errors import BackboneError, CudaFaultError
    from gmie_core.vision.runtimes.devices import resolve_device

    table = Table("Network", "Runtime", "One image, ms", "Eager, ms", "Images/s", "Eager, images/s")
    failed = 0
    try:
        if (gpu := resolve_device(device)).type != "cuda":
            raise BackboneError(f"The device {device!r} is not a GPU. Give 'cuda' or 'cuda:N'.")
        typer.echo(f"{torch.cuda.get_device_name(gpu)}, torch {torch.__version__}, random weights")

        from gmie_core.vision.tools.gpu_check import check_gpu

        for report in check_gpu(gpu, available_cores(), seconds):
            for check, passed in report.checks.items():
                typer.echo(f"{'ok' if passed else 'FAILED':6} {report.encoder} {check}")
                failed += not passed
            timings = (
                f"{value:.1f}" for pair in zip(report.tuned, report.eager, strict=True) for value in pair
            )
            table.add_row(report.encoder, report.runtime, *timings)
    except (BackboneError, CudaFaultError, torch.OutOfMemoryError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
    show(table)
    if failed:
        typer.echo(f"{failed} of the checks failed. GMIE_DEVICE=cpu leaves the GPU out.", err=True)
        raise typer.Exit(1)
