"""Run a graph on ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor

_MAX_THREADS_PER_INPUT = 8


class OnnxRuntime:
    """One input on each core, which is the most work per second.

    With `low_latency` a lone input gets all the cores, which takes a second copy of the weights.
    """

    def __init__(self, graph: Path | bytes, threads: int, low_latency: bool = False) -> None:
        self.streams = threads
        self._narrow = self._wide = open_session(graph, 1)
        if low_latency and threads > 1:
            self._wide = open_session(graph, min(threads, _MAX_THREADS_PER_INPUT))
        self.name = self._narrow.get_modelmeta().description

    def run(self, values: np.ndarray, alone: bool, output: str | None = None) -> Tensor:
        # A copy, because the result lives in the session's arena and callers may keep thousands.
        return torch.tensor(run_graph(self._wide if alone else self._narrow, values, output))


def open_session(graph: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # spin within a run, never after
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run_graph(
    session: onnxruntime.InferenceSession, values: np.ndarray, output: str | None = None
) -> np.ndarray:
    """One input's embedding [d], or its value of another output."""
    return session.run([output] if output else None, {session.get_inputs()[0].name: values[None]})[0][0]
