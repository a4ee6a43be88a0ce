"""Make an ONNX graph in a child process.

torch's exporter patches torch globally while it traces, and building a network leaves hundreds of megabytes
behind, so a server must do neither among its own threads.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from gmie_core.vision.errors import BackboneError, BackboneUnavailableError, ConversionError

logger = logging.getLogger(__name__)

_REPORT_SECONDS = 10


def convert_in_child(subject: str, convert: Callable[..., Any], *arguments: Any) -> bytes:
    """The model that `convert(*arguments)` returns, serialised. Its ConversionError or BackboneError too."""
    started = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            subprocess.run,
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((convert, arguments)),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        while not wait([running], _REPORT_SECONDS).done:
            logger.info("Still converting %s, after %.0f s.", subject, time.monotonic() - started)
    child = running.result()
    if child.returncode < 0:
        raise BackboneUnavailableError(
            f"The conversion of {subject} was ended by signal {-child.returncode}, most likely for lack of "
            "memory. Free some, and try again."
        )
    if child.returncode:
        logger.error("The conversion of %s crashed:\n%s", subject, child.stderr.decode(errors="replace"))
        raise BackboneError(
            f"The conversion of {subject} to ONNX crashed; the log has the details. With GMIE_RUNTIME=torch "
            "a backbone runs without conversion, but slowly."
        )
    result = pickle.loads(child.stdout)
    if isinstance(result, Exception):
        raise result
    return result


def _main() -> None:
    import torch

    torch.set_num_threads(1)
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # what a library prints must not reach the reply
        convert, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = convert(*arguments).SerializeToString()
        except (BackboneError, ConversionError) as error:
            result = error
        pickle.dump(result, reply)


if __name__ == "__main__":
    _main()
