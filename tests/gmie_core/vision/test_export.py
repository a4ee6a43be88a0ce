import json
import sys

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from PIL import Image

from gmie_core.method import Head, run_session
from gmie_core.vision.decoding import pixel_box
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.runtimes.onnx_graph import Graph
from gmie_core.vision.runtimes.onnx_runtime import open_session
from gmie_core.vision.tools.export import export_classifier
from gmie_core.vision.tools.preprocessing import crop_nodes, resize_nodes
from gmie_core.vision.views import Region

LABELS = ["곽", "a/b", "=1+1"]
spans = st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted)


def run_nodes(add_nodes, pixels):
    graph = Graph("test")
    output = helper.make_tensor_value_info(add_nodes(graph), TensorProto.UINT8, None)
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])
    return open_session(graph.model([image], [output]).SerializeToString(), 1).run(None, {"image": pixels})[0]


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


@given(st.builds(noise, st.integers(8, 800), st.integers(8, 800)))
def test_the_graph_resizes_exactly_as_the_service_does(pixels):
    (resized,) = run_nodes(lambda graph: resize_nodes(graph, "image", 56), pixels)
    np.testing.assert_array_equal(resized, resize(Image.fromarray(pixels), 56))


@given(st.builds(noise, st.integers(1, 50), st.integers(1, 50)), spans, spans)
@example(noise(10, 10), [0.25, 0.75], [0.05, 0.35])
def test_the_graph_cuts_exactly_as_the_service_does(pixels, across, down):
    region, image = Region(across[0], down[0], across[1], down[1]), Image.fromarray(pixels)
    cut = run_nodes(lambda graph: crop_nodes(graph, "image", region), pixels)
    np.testing.assert_array_equal(cut, image.crop(pixel_box(region, *image.size)))


@pytest.mark.parametrize(("preset", "region"), [("default", None), ("light", Region(0.1, 0, 1, 0.9))])
def test_the_exported_file_answers_as_the_embedder_and_head_do(preset, region, drawings, request):
    embedder = request.getfixturevalue(preset)

    def embed(images):
        return embedder.embed([i.crop(pixel_box(region, *i.size)) if region else i for i in images])

    state = run_session(None, embed(drawings[:4]), torch.tensor([10, 20, 30, 40])).state
    head = Head(state, negatives=embed(drawings[7:]), exclude=[20])
    exported = export_classifier(embedder, head, LABELS, {"project": "shop"}, region)
    session = open_session(exported, threads=1)

    images = [image.resize((150 + 61 * n, 400 - 45 * n)) for n, image in enumerate(drawings)]
    probabilities, _, unknown = head(embed(images))
    answers = [session.run(["label", "probabilities", "unknown"], {"image": np.asarray(i)}) for i in images]
    expected = ["" if out else LABELS[row] for row, out in zip(probabilities.argmax(1), unknown, strict=True)]
    assert [label[0] for label, _, _ in answers] == expected
    assert set(expected) == {"", *LABELS}
    assert [out[0] for _, _, out in answers] == unknown.tolist()
    np.testing.assert_allclose([row for _, row, _ in answers], probabilities, atol=1e-4)

    metadata = session.get_modelmeta().custom_metadata_map
    assert (metadata["project"], json.loads(metadata["labels"])) == ("shop", LABELS)
    assert float(metadata["threshold"]) == head.threshold
    assert json.loads(metadata["region"]) == (region and list(region))
    assert sys.prefix.encode() not in exported
