"""Run a backbone on ONNX Runtime, from a graph that is converted once and cached."""

import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from filelock import FileLock
from torch import Tensor

from gmie_core.vision.backbones import Backbone
from gmie_core.vision.cache import cache_dir, write_atomically

logger = logging.getLogger(__name__)

_RECIPE = 1  # raise it when conversion changes, so that cached graphs are made again
_MAX_THREADS_PER_IMAGE = 8


class ConversionError(RuntimeError):
    """A network could not be converted to ONNX."""


class OnnxRuntime:
    """One image on each core, which is the most work per second; a lone image gets all the cores."""

    def __init__(self, graph: Path, threads: int) -> None:
        self.streams = threads
        self._narrow = open_session(graph, 1)
        self._wide = (
            open_session(graph, min(threads, _MAX_THREADS_PER_IMAGE)) if threads > 1 else self._narrow
        )
        self.name = self._narrow.get_modelmeta().description

    def run(self, pixels: np.ndarray, alone: bool) -> Tensor:
        session = self._wide if alone else self._narrow
        # A copy, because the result lives in the session's arena and callers may keep thousands.
        return torch.tensor(session.run(None, {"pixels": pixels[None]})[0][0])


def open_session(graph: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # spin within a run, never after
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def backbone_graph(backbone: Backbone, allow_int8: bool = True) -> Path:
    """The backbone's ONNX file. Of several processes that start together, one converts and the rest wait."""
    key = f"{backbone.fingerprint}-{_RECIPE}-{onnxruntime.__version__}{'' if allow_int8 else '-float32'}"
    folder = cache_dir() / "graphs" / key
    if path := _cached_graph(folder):
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if path := _cached_graph(folder):
            return path
        logger.info("Preparing %s for ONNX Runtime. This happens once.", backbone.name)
        graph = _convert_in_child(backbone, allow_int8)
        path = folder / f"{hashlib.sha256(graph).hexdigest()}.onnx"
        write_atomically(path, graph)
        return path


def _convert_in_child(backbone: Backbone, allow_int8: bool) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "graph.onnx")
        child = subprocess.run(
            [sys.executable, "-P", "-m", "gmie_core.vision.conversion"],
            input=json.dumps([asdict(backbone), allow_int8, str(output)]).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if child.returncode:
            details = child.stderr.decode(errors="replace").strip()
            logger.debug("The conversion to ONNX failed:\n%s", details)
            raise ConversionError(details.rpartition("\n")[2] or f"exit status {child.returncode}")
        return output.read_bytes()


def _cached_graph(folder: Path) -> Path | None:
    """A graph is named by its checksum, so a damaged one is passed over."""
    for path in folder.glob("*.onnx"):
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == path.stem:
                return path
    return None
