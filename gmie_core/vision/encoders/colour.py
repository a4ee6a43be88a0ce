"""A colour histogram, because the networks were trained to overlook colour, or let shapes outweigh it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    import onnx

_LEVELS = 5  # of red, of green and of blue
_CELL = 4  # pixels are first averaged in squares of this side
_SPREAD = 0.25  # of the weight around the image's centre, as a share of its side
_GREY = 0.03  # the weight of a grey pixel; a pure colour has 1 more


@dataclass(frozen=True)
class Colour:
    """The square root of a soft RGB histogram, which has unit length.

    Pixels count more the nearer they are to the centre, and the more vivid: a small lamp then shows against
    a large grey machine.
    """

    weight: ClassVar[float] = 0.3
    unrelated: ClassVar[float] = 0.6

    name = "colour"
    fingerprint = "colour-histogram-2"  # count up when the embedding changes
    input_size = 224  # that of the presets' networks, so that an image is resized once
    licence = None
    revision = None

    @property
    def preprocessing(self) -> dict[str, Any]:
        return {"resize": "whole image, bicubic", "size": self.input_size}

    def graph(self) -> onnx.ModelProto:
        """From `pixels`, uint8 [1, size, size, 3], to `embedding`, float32 [1, 125]."""
        from onnx import TensorProto

        from gmie_core.vision.runtimes.onnx_graph import Graph

        size, side = self.input_size, self.input_size // _CELL
        falling = np.exp(-0.5 * (((np.arange(side) + 0.5) / side - 0.5) / _SPREAD) ** 2)
        centre = np.outer(falling, falling).astype(np.float32).flatten()
        to_levels = np.float32((_LEVELS - 1) / 255 / _CELL**2)

        graph = Graph("colour")
        rows = graph("Reshape", graph("Cast", "pixels", to=TensorProto.FLOAT), [side, _CELL, -1])
        rows = graph("Reshape", graph("ReduceSum", rows, [1], keepdims=0), [side * side, _CELL * 3])
        cells = graph("MatMul", rows, np.tile(np.eye(3, dtype=np.float32), (_CELL, 1)) * to_levels)
        cells = graph("Unsqueeze", graph("Transpose", cells), [1])
        chroma = graph(
            "Sub", graph("ReduceMax", cells, [0], keepdims=0), graph("ReduceMin", cells, [0], keepdims=0)
        )
        weights = graph("Mul", graph("Add", chroma, np.float32(_GREY * (_LEVELS - 1))), centre)
        weights = graph("Div", weights, graph("ReduceSum", weights))
        # A value is shared between the two levels around it: [3, levels, cells].
        distances = graph("Abs", graph("Sub", cells, np.arange(_LEVELS, dtype=np.float32)[:, None]))
        shares = graph("Relu", graph("Sub", np.float32(1), distances))
        red, green, blue = (graph("Gather", shares, channel) for channel in range(3))
        pairs = graph("Reshape", graph("Mul", graph("Unsqueeze", red, [1]), green), [_LEVELS**2, -1])
        histogram = graph("Gemm", pairs, graph("Mul", blue, weights), transB=1)
        example = np.empty((1, size, size, 3), np.uint8)
        model = graph.encoder("pixels", example, graph("Sqrt", histogram), _LEVELS**3)
        model.doc_string = "onnx-float32"
        return model
