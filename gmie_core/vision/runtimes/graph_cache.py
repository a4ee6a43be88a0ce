"""Networks as ONNX files, each converted once."""

import hashlib
import logging
from pathlib import Path

import onnxruntime
from filelock import FileLock

from gmie_core.vision.cache import cache_dir, write_atomically
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.siglip import SiglipText
from gmie_core.vision.errors import BackboneUnavailableError
from gmie_core.vision.runtimes.child import convert_in_child
from gmie_core.vision.runtimes.conversion import convert_network

logger = logging.getLogger(__name__)

_RECIPE = 1  # raise it when conversion changes, so that cached graphs are made again


def network_graph(source: Network | SiglipText, allow_int8: bool = True) -> Path:
    """The network's ONNX file. Of several processes that start together, one converts and the rest wait."""
    key = f"{source.fingerprint}-{_RECIPE}-{onnxruntime.__version__}{'' if allow_int8 else '-float32'}"
    folder = cache_dir() / "graphs" / key
    try:
        if path := _cached_graph(folder):
            return path
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            return _cached_graph(folder) or _convert(source, allow_int8, folder)
    except OSError as error:
        raise BackboneUnavailableError(
            f"Could not prepare {source.name} ({error}). GMIE_CACHE_DIR must name a writable folder with "
            "free space."
        ) from error


def _convert(source: Network | SiglipText, allow_int8: bool, folder: Path) -> Path:
    logger.info("Converting %s for ONNX Runtime. This happens once.", source.name)
    graph = convert_in_child(source.name, convert_network, source, allow_int8)
    path = folder / f"{hashlib.sha256(graph).hexdigest()}.onnx"
    write_atomically(path, graph)
    logger.info("Converted %s: %.0f MB in %s", source.name, len(graph) / 1e6, folder)
    return path


def _cached_graph(folder: Path) -> Path | None:
    """A graph is named by its checksum, so a damaged one is passed over."""
    for path in folder.glob("*.onnx"):
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == path.stem:
                return path
    return None
