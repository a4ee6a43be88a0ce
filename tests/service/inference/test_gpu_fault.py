import sys

from gmie_service.api.state import EXIT_GPU_FAULT
from tests.support.api import Api, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server

#: The API alone, not its worker, meets what a runtime raises once its GPU is dead.
FAULTY = """
from gmie_core.vision.errors import CudaFaultError
from gmie_service.cli.main import app
from gmie_service.inference import queue

def fail(_):
    raise CudaFaultError("The GPU has failed.")

queue.miniature = fail
app()
"""


def test_after_a_fault_of_the_gpu_the_request_is_told_and_the_process_ends(tmp_path):
    with (
        Server(tmp_path, command=[sys.executable, "-c", FAULTY], backbone="colour") as server,
        Api(server) as api,
    ):
        api.teach("round", drawings(0, 1))
        assert "GPU has failed" in refused(api.ask([drawing(0, 1)]), 503)
        assert server.popen.wait(60) == EXIT_GPU_FAULT
