import json
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from PIL import Image

from gmie_core.method import Head, run_session
from gmie_core.vision.backbones import fetch_backbone
from gmie_core.vision.export import export_classifier, resize_nodes
from gmie_core.vision.onnx_graph import Graph
from gmie_core.vision.onnx_runtime import open_session

LABELS = ["곽", "a/b", "=1+1"]


@pytest.fixture(scope="module")
def resizer():
    graph = Graph("resize")
    output = helper.make_tensor_value_info(resize_nodes(graph, "image", 56), TensorProto.UINT8, None)
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])
    return open_session(graph.model([image], [output]).SerializeToString(), threads=1)


@given(st.integers(8, 800), st.integers(8, 800))
def test_the_graph_resizes_exactly_as_the_service_does(resizer, height, width):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    expected = fetch_backbone("vit_small_patch14_dinov2.lvd142m@56").resize(Image.fromarray(pixels))
    np.testing.assert_array_equal(resizer.run(None, {"image": pixels})[0][0], expected)


def test_the_exported_file_answers_as_the_embedder_and_head_do(tuned, drawings):
    state = run_session(None, tuned.embed(drawings[:4]), torch.tensor([10, 20, 30, 40])).state
    head = Head(state, negatives=tuned.embed(drawings[7:]), exclude=[20])
    exported = export_classifier(tuned, head, LABELS, {"project": "shop"})
    session = open_session(exported, threads=1)

    images = [image.resize((150 + 61 * n, 400 - 45 * n)) for n, image in enumerate(drawings)]
    probabilities, _, unknown = head(tuned.embed(images))
    answers = [session.run(["label", "probabilities", "unknown"], {"image": np.asarray(i)}) for i in images]
    expected = ["" if out else LABELS[row] for row, out in zip(probabilities.argmax(1), unknown, strict=True)]
    assert [label[0] for label, _, _ in answers] == expected
    assert set(expected) == {"", *LABELS}
    assert [out[0] for _, _, out in answers] == unknown.tolist()
    np.testing.assert_allclose([row for _, row, _ in answers], probabilities, atol=1e-4)

    metadata = session.get_modelmeta().custom_metadata_map
    assert (metadata["project"], json.loads(metadata["labels"])) == ("shop", LABELS)
    assert float(metadata["threshold"]) == head.threshold
    assert sys.prefix.encode() not in exported
