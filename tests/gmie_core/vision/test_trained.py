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
