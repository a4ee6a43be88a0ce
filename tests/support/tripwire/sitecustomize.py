"""Lets a test kill or freeze a real gmie process at an exact step.

Python runs this at start-up when its folder is on PYTHONPATH. A step below, once it has run, looks for a
file of its name in $TRIPWIRES. The process that manages to rename the file sends itself the signal in it,
or for PAUSE holds just the thread that ran the step, until the test lets it go. For CUDA_FAULT the
step raises what a failed GPU does.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from gmie_core.vision.errors import CudaFaultError
from gmie_service import dispatch
from gmie_service.registry import blobs, garbage, images, jobs

STEPS = {
    "blob-written": (blobs.BlobStore, "put"),
    "before-commit": (garbage, "keep"),
    "before-reply": (dispatch.EmbeddedDispatcher, "wake"),
    "claimed": (images, "places"),
    "embeddings-unsaved": (images, "save_embeddings"),
    "blob-read": (blobs.BlobStore, "get"),
    "job-ending": (jobs, "finish"),
}
PAUSE, CUDA_FAULT = 0, -1


def trip(wire, step):
    def stepped(*arguments, **options):
        result = step(*arguments, **options)
        with suppress(FileNotFoundError):
            signal = int(wire.read_text())
            tripped = wire.rename(wire.with_suffix(".tripped"))
            while signal == PAUSE and tripped.exists():
                time.sleep(0.05)
            if signal == CUDA_FAULT:
                raise CudaFaultError("The GPU has failed.")
            os.kill(os.getpid(), signal)
        return result

    return stepped


sides = {"serve": "api", "backup": "command", "restore": "command"}
side = next((sides[word] for word in sys.orig_argv if word in sides), "worker")
for name, (owner, attribute) in STEPS.items():
    setattr(
        owner, attribute, trip(Path(os.environ["TRIPWIRES"], f"{side}-{name}"), getattr(owner, attribute))
    )
