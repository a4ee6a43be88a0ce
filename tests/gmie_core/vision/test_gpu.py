"""What decides about a GPU is tested anywhere, on a failing kernel. The last tests need a real one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

from gmie_core.vision import embedding
from gmie_core.vision.embedding import Embedder, Encoder, load_embedder
from gmie_core.vision.errors import BackboneUnavailableError, CudaFaultError, CudaUnusableError
from gmie_core.vision.runtimes import devices, loading
from gmie_core.vision.runtimes.devices import CPU, cuda_faults, resolve_device
from gmie_core.vision.runtimes.torch_runtime import Batcher, TorchRuntime
from gmie_core.vision.tools.gpu_check import check_encoder, random_networks
from gmie_service.cli.gpu import gpu_check

GPU = torch.device("cuda")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def run_gpu_check(*arguments):
    app = typer.Typer()
    app.command()(gpu_check)
    return CliRunner().invoke(app, arguments)


@pytest.fixture
def working_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_run_a_kernel", lambda gpu: None)


@pytest.fixture
def failing_gpu(working_gpu, monkeypatch):
    def fail(gpu):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice for debugging")

    monkeypatch.setattr(devices, "_run_a_kernel", fail)


def test_auto_says_why_it_leaves_an_unusable_gpu_out(failing_gpu, caplog):
    assert load_embedder("colour").device == CPU
    assert "(CUDA error: no kernel image is available)" in caplog.text


def test_a_gpu_that_is_not_there_is_an_error_when_asked_for():
    with pytest.raises(CudaUnusableError, match="driver 580"):
        resolve_device("cuda:99")
    result = run_gpu_check("--device", "cuda:99")
    assert (result.exit_code, "cannot be used" in result.output) == (1, True)


def test_a_gpu_too_full_for_the_network_is_left_out_or_waited_for(working_gpu, monkeypatch, caplog):
    def load(source, options):
        if options.device == GPU:
            raise torch.OutOfMemoryError
        return loading.load_runtime(source, options)

    monkeypatch.setattr(embedding, "load_runtime", load)
    assert load_embedder("colour").device == CPU
    assert "too little free memory" in caplog.text
    with pytest.raises(BackboneUnavailableError, match="too little free memory"):
        load_embedder("colour", device="cuda")


def test_an_error_after_which_no_kernel_runs_is_a_fault(failing_gpu):
    with pytest.raises(CudaFaultError, match="illegal access"), cuda_faults(GPU):
        raise RuntimeError("illegal access")


def test_an_error_that_the_gpu_survives_is_no_fault(working_gpu):
    with pytest.raises(RuntimeError) as raised, cuda_faults(GPU):
        raise RuntimeError("shapes differ")
    assert raised.type is RuntimeError


def test_images_that_arrive_while_the_device_is_busy_share_a_batch():
    sizes, busy, release = [], threading.Event(), threading.Event()

    def forward(pixels):
        sizes.append(len(pixels))
        busy.set()
        release.wait()
        return pixels * 2

    batcher = Batcher(forward, batch_size=4)
    with ThreadPoolExecutor(7) as pool:
        first = pool.submit(batcher.run, np.array([100]))
        busy.wait()
        others = pool.map(batcher.run, np.arange(6)[:, None])
        while len(batcher._waiting) < 6:
            release.wait(0.01)
        release.set()
        assert [int(first.result()), *map(int, others)] == [200, 0, 2, 4, 6, 8, 10]
    assert sizes == [1, 4, 2]


def test_a_failed_batch_fails_its_callers_and_not_the_next():
    batcher = Batcher(lambda pixels: pixels.view(1, 2), batch_size=4)
    with pytest.raises(RuntimeError):
        batcher.run(np.zeros(3))
    assert batcher.run(np.ones(2)).tolist() == [1, 1]


def test_the_gpu_check_fails_a_runtime_that_strays():
    network = replace(random_networks()[-1], input_size=64)

    def failures(module):
        embedder = Embedder([Encoder(network, TorchRuntime(module, CPU, threads=1))])
        report = check_encoder(network, embedder, threads=1, seconds=0)
        assert min(*report.tuned, *report.eager) > 0
        return [check for check, passed in report.checks.items() if not passed]

    assert failures(network.build()) == ["replays a CUDA graph"]
    assert "matches float32 on the CPU" in failures(replace(network, mean=[0] * 3).build())


@needs_cuda
def test_the_gpu_check_passes():
    result = run_gpu_check("--seconds", "0")
    assert result.exit_code == 0, result.output


@needs_cuda
def test_cuda_runs_the_default_in_half_precision_from_graphs_and_matches_the_cpu(eager, drawings):
    embedder = load_embedder("default", device="cuda")
    assert embedder.runtime == "cuda-float16-graph"
    assert embedder.fingerprint == eager.fingerprint
    assert torch.cosine_similarity(embedder.embed(drawings), eager.embed(drawings)).min() > 0.999
