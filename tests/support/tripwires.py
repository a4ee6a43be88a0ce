"""The test's side of `tripwire/sitecustomize.py`."""

import os
from pathlib import Path

from tests.support.processes import eventually

HANG = 0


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
