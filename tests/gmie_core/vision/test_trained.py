import json

import torch
from safetensors.torch import save_file
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

from gmie_core.vision.encoders import resnet

IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def last_block(network, images):
    return normalize(adaptive_avg_pool2d(network(images)[-1], 1).flatten(1))


def test_a_descriptor_is_the_mean_over_its_zooms_and_their_mirror_images():
    network = resnet.build_network("resnet20").eval()
    larger = interpolate(IMAGES, 48, mode="bicubic")
    expected = sum(last_block(network, view) for view in (IMAGES, IMAGES.flip(3), larger, larger.flip(3))) / 4
    descriptor = resnet.Descriptor([(-1, 1)], mirror=True, zooms=[1, 1.5], last_weight=3)
    torch.testing.assert_close(resnet.Describer(network, descriptor)(IMAGES), 3 * expected)


def test_a_backbone_of_the_first_release_names_no_zoom_and_gets_none(tmp_path):
    network = resnet.build_network("resnet20").eval()
    resnet.save_trained(tmp_path, network, 32, resnet.LAST_LAYER, {})
    descriptor = json.dumps({"parts": [[-1, 1]], "mirror": True})
    save_file(network.state_dict(), tmp_path / resnet.WEIGHTS, {"descriptor": descriptor})
    expected = (last_block(network, IMAGES) + last_block(network, IMAGES.flip(3))) / 2
    torch.testing.assert_close(resnet.read_folder(tmp_path).build().network(IMAGES), expected)


def test_the_sideways_parts_follow_the_upright_ones_and_both_take_roots():
    network = resnet.build_network("resnet20").eval()

    def mean_root(*views):
        return sum(normalize(last_block(network, view).sqrt()) for view in views) / len(views)

    descriptor = resnet.Descriptor([(-1, 1)], mirror=True, root=True, sideways=[(-1, 1)])
    upright, sideways = resnet.Describer(network, descriptor)(IMAGES).split(64, 1)
    both = IMAGES, IMAGES.flip(3)
    torch.testing.assert_close(upright, mean_root(*both), atol=1e-4, rtol=0)
    turned = mean_root(*(view.rot90(1, (2, 3)) for view in both))
    torch.testing.assert_close(sideways, turned / 2, atol=1e-4, rtol=0)


def test_a_root_has_a_finite_gradient_where_a_channel_is_silent():
    network, images = resnet.build_network("resnet20").eval(), IMAGES.clone().requires_grad_()
    network.blocks[-1].register_forward_hook(lambda _, __, maps: maps * (torch.arange(64) > 0)[:, None, None])
    resnet.Describer(network, resnet.MULTI_LAYER["resnet20"])(images).sum().backward()
    assert images.grad.isfinite().all()
    assert images.grad.any()
