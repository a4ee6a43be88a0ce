import io

import pytest
import torch
from PIL import Image

from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.encoders import resnet
from gmie_core.vision.runtimes.fidelity import probe_images


@pytest.fixture(scope="package")
def light():
    return load_embedder("light", device="cpu", threads=2)


@pytest.fixture(scope="package")
def default():
    return load_embedder("default", device="cpu", threads=2)


@pytest.fixture(scope="package")
def eager():
    """`default` in float32."""
    return load_embedder("default", device="cpu", runtime="torch", threads=torch.get_num_threads())


@pytest.fixture(scope="package")
def drawings():
    return [Image.fromarray(pixels) for pixels in probe_images(160, seed=7)]


@pytest.fixture(scope="package")
def drawing_files(drawings):
    files = [io.BytesIO() for _ in drawings]
    for image, file in zip(drawings, files, strict=True):
        image.save(file, "PNG")
    return [file.getvalue() for file in files]


@pytest.fixture(scope="package")
def trained_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    torch.manual_seed(0)
    resnet.save_trained(folder, resnet.build_network("resnet20"), 32, resnet.MULTI_LAYER["resnet20"], {})
    return folder
