"""Lets a test kill or freeze a real gmie process at an exact step.

Python runs this at start-up when its folder is on PYTHONPATH. A step below, once it has run, looks for a
file of its name in $TRIPWIRES. The process that manages to remove the file sends itself the signal in it.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from gmie_service import dispatch
from gmie_service.registry import blobs, garbage, images, jobs

STEPS = {
    "blob-written": (blobs.BlobStore, "put"),
    "before-commit": (garbage, "keep"),
    "before-reply": (dispatch.EmbeddedDispatcher, "wake"),
    "claimed": (images, "places"),
    "embeddings-unsaved": (images, "save_embeddings"),
    "embedding": (blobs.BlobStore, "get"),
    "job-ending": (jobs, "finish"),
}
HANG = 0


def trip(wire, step):
    def stepped(*arguments, **options):
        result = step(*arguments, **options)
        with suppress(FileNotFoundError):
            signal = int(wire.read_text())
            wire.unlink()
            if signal == HANG:
                time.sleep(600)
            os.kill(os.getpid(), signal)
        return result

    return stepped


side = "api" if "serve" in sys.orig_argv else "worker"
for name, (owner, attribute) in STEPS.items():
    setattr(
        owner, attribute, trip(Path(os.environ["TRIPWIRES"], f"{side}-{name}"), getattr(owner, attribute))
    )
