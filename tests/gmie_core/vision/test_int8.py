from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.models import VisionTransformer

from gmie_core.vision.encoders.pixels import PixelNetwork
from gmie_core.vision.errors import ConversionError
from gmie_core.vision.runtimes import int8
from gmie_core.vision.runtimes.conversion import convert_network, export_module
from gmie_core.vision.runtimes.fidelity import is_faithful, probe_images
from gmie_core.vision.runtimes.int8 import quantise_weights
from gmie_core.vision.runtimes.int8_vit import build_vit, is_plain_vit
from gmie_core.vision.runtimes.onnx_runtime import open_session


def small_vit(**options):
    torch.manual_seed(0)
    vit = VisionTransformer(32, 8, num_classes=0, embed_dim=32, depth=3, num_heads=2, **options)
    for parameter in vit.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    network = PixelNetwork(vit, [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]).requires_grad_(False)
    return SimpleNamespace(build=lambda: network, probes=lambda seed=0: probe_images(32, seed))


@given(st.integers(0, 1000), st.integers(1, 40))
def test_quantised_weights_cannot_saturate_16_bits(seed, pairs):
    weight = torch.randn(2 * pairs, 9, generator=torch.Generator().manual_seed(seed)) ** 3
    integers, scale = quantise_weights(weight)
    assert (255 * (integers[0::2].int() + integers[1::2].int())).abs().max() < 2**15
    assert ((integers * scale - weight).abs() <= 0.501 * scale).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init_values": 0.5},
        {"qkv_bias": False},
        {"pre_norm": True},
        {"reg_tokens": 4, "no_embed_class": True},
    ],
    ids=str,
)
def test_the_int8_graph_computes_what_torch_does(options):
    network = small_vit(**options).build()
    assert is_plain_vit(network.network)
    session = open_session(build_vit(network, probe_images(32)).SerializeToString(), threads=1)
    images = probe_images(32, seed=5)
    ours = np.concatenate([session.run(None, {"pixels": pixels[None]})[0] for pixels in images])
    np.testing.assert_allclose(ours, network(torch.from_numpy(images)), atol=0.1)


@pytest.mark.parametrize(
    "options", [{"global_pool": "avg"}, {"qk_norm": True}, {"act_layer": "quick_gelu"}], ids=str
)
def test_other_transformers_are_left_to_the_generic_export(options):
    assert not is_plain_vit(small_vit(**options).build().network)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_network_that_quantises_badly_stays_in_float32(monkeypatch):
    assert convert_network(small_vit(), allow_int8=True).doc_string == "onnx-int8"

    def coarse(weight):
        integers, scale = quantise_weights(weight)
        return integers // 32, scale * 32

    monkeypatch.setattr(int8, "quantise_weights", coarse)
    assert convert_network(small_vit(), allow_int8=True).doc_string == "onnx-float32"


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_network_that_onnx_cannot_express_says_so():
    class Eigenvalues(torch.nn.Module):
        def forward(self, matrix):
            return torch.linalg.eigvalsh(matrix)

    with pytest.raises(ConversionError, match="cannot export"):
        export_module(Eigenvalues(), torch.eye(3))


def test_fidelity_is_not_earned_by_what_all_embeddings_share():
    first, second = np.random.default_rng(0).normal(size=(2, 8, 64))
    assert is_faithful(100 + first + 0.05 * second, 100 + first)
    assert not is_faithful(100 + second, 100 + first)
    assert not is_faithful(first * np.nan, first)
