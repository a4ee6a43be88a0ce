import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """The tensors here are small, and on a busy machine torch's threads mostly wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def world():
    """Draws embeddings of numbered classes. Like real ones, they vary most along a few shared directions."""

    def draw(classes, shots, *, seed=0, dimension=48, spread=1.0):
        fixed = torch.Generator().manual_seed(dimension)
        nuisance = torch.randn(4, dimension, generator=fixed)
        common = torch.randn(dimension, generator=fixed)
        labels = torch.tensor(list(classes)).repeat_interleave(shots)
        means = torch.stack(
            [torch.randn(dimension, generator=torch.Generator().manual_seed(1000 + abs(c))) for c in classes]
        )
        fresh = torch.Generator().manual_seed(seed)
        noise = 0.8 * torch.randn(len(labels), dimension, generator=fresh)
        noise += 0.8 * torch.randn(len(labels), 4, generator=fresh) @ nuisance
        return 0.5 * common + means.repeat_interleave(shots, 0) + spread * noise, labels

    return draw
