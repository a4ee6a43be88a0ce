"""The test's side of `tripwire/sitecustomize.py`."""

import os
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import eventually

PAUSE, CUDA_FAULT = 0, -1


class Tripwires:
    def __init__(self, folder):
        self.folder = folder
        here = Path(__file__).parent
        path = os.pathsep.join([str(here / "tripwire"), str(here.parents[1])])
        self.settings = {"PYTHONPATH": path, "TRIPWIRES": folder}

    def arm(self, step, signal):
        draft = self.folder / "draft"
        draft.write_text(str(int(signal)))
        draft.rename(self.folder / step)

    def wait(self, step):
        eventually(lambda: not (self.folder / step).exists())

    @contextmanager
    def pausing(self, step):
        """The next thread to pass `step` stays there until the block ends. `wait` tells when it has come."""
        self.arm(step, PAUSE)
        try:
            yield
        finally:
            (self.folder / step).unlink(missing_ok=True)
            (self.folder / f"{step}.tripped").unlink(missing_ok=True)
