"""Cutting and resizing as ONNX nodes, which give the pixels that the service gives its encoders."""

import numpy as np
from onnx import TensorProto

from gmie_core.vision.runtimes.onnx_graph import Graph
from gmie_core.vision.views import Region

_FIXED_POINT = 2.0**22  # Pillow's, for resampling 8-bit images


def crop_nodes(graph: Graph, image: str, region: Region) -> str:
    """The region of an image [height, width, 3], rounded as by `decoding.pixel_box`."""
    sides = graph("Shape", image, end=2)

    def pixels(down: float, across: float) -> str:
        exact = graph(
            "Mul", graph("Cast", sides, to=TensorProto.DOUBLE), np.array([down, across], np.float64)
        )
        return graph("Cast", graph("Round", exact), to=TensorProto.INT64)

    starts = graph("Min", pixels(region.top, region.left), graph("Sub", sides, 1))
    ends = graph("Max", pixels(region.bottom, region.right), graph("Add", starts, 1))
    return graph("Slice", image, starts, ends, [0, 1])


def resize_nodes(graph: Graph, image: str, size: int) -> str:
    """uint8 [height, width, 3] to [1, size, size, 3], equal to Pillow's bicubic resize in every bit.

    ONNX's own Resize is one level off in a few pixels of each photo. An int8 network then rounds differently
    throughout, which changes more than one answer in a hundred.
    """
    columns = _resize_last_axis(graph, graph("Transpose", image, perm=[2, 0, 1]), size)
    both = _resize_last_axis(graph, graph("Transpose", columns, perm=[0, 2, 1]), size)
    return graph("Unsqueeze", graph("Transpose", both, perm=[2, 1, 0]), [0])


def _resize_last_axis(graph: Graph, planes: str, size: int) -> str:
    length = graph("Cast", graph("Gather", graph("Shape", planes), 2), to=TensorProto.DOUBLE)
    # Each weight is split into three bytes around 128, so the image is never widened to more than 8 bits.
    rest = graph("Add", _bicubic_weights(graph, length, size), float(0x808080))
    total: str | float = _FIXED_POINT / 2
    for place in (1.0, 256.0, 65536.0):
        higher = graph("Floor", graph("Div", rest, 256.0))
        digit = graph("Cast", graph("Sub", rest, graph("Mul", higher, 256.0)), to=TensorProto.UINT8)
        product = graph("MatMulInteger", planes, digit, np.uint8(0), np.uint8(128))
        total = graph("Add", total, graph("Mul", graph("Cast", product, to=TensorProto.DOUBLE), place))
        rest = higher
    levels = graph("Clip", graph("Floor", graph("Div", total, _FIXED_POINT)), 0.0, 255.0)
    return graph("Cast", levels, to=TensorProto.UINT8)


def _bicubic_weights(graph: Graph, length: str, size: int) -> str:
    """Fixed-point weights [length, size], each column summing to one."""
    scale = graph("Div", length, float(size))
    sources = graph("Unsqueeze", graph("Range", 0.5, length, 1.0), [1])
    offsets = graph("Sub", sources, graph("Mul", np.arange(size) + 0.5, scale))
    distance = graph("Min", graph("Div", graph("Abs", offsets), graph("Max", scale, 1.0)), 2.0)

    def polynomial(leading: float, *coefficients: float) -> str:
        value = graph("Identity", leading)
        for coefficient in coefficients:
            value = graph("Add", graph("Mul", value, distance), coefficient)
        return value

    near, far = polynomial(1.5, -2.5, 0.0, 1.0), polynomial(-0.5, 2.5, -4.0, 2.0)
    kernel = graph("Where", graph("Less", distance, 1.0), near, far)
    weights = graph("Mul", graph("Div", kernel, graph("ReduceSum", kernel, [0])), _FIXED_POINT)
    return graph("Mul", graph("Sign", weights), graph("Floor", graph("Add", graph("Abs", weights), 0.5)))
