"""Files from Hugging Face, downloaded once."""

import errno
import logging
import math
import sys
import time
from pathlib import Path
from typing import Any

from gmie_core.vision.errors import BackboneError, BackboneUnavailableError

logger = logging.getLogger(__name__)

_REPORT_SECONDS = 5
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOTDIR}


def hub_file(repository: str, filename: str, revision: str | None) -> Path:
    """The file in the hub's cache, in a folder named after its commit. A cached one needs no network."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, filename, revision=revision)
    return Path(cached if isinstance(cached, str) else _download(repository, filename, revision))


def _download(repository: str, filename: str, revision: str | None) -> str:
    from huggingface_hub import errors, hf_hub_download

    logger.info("Downloading %s of %s. This happens once.", filename, repository)
    progress = None if sys.stderr.isatty() else _logged_progress(repository)
    try:
        return hf_hub_download(repository, filename, revision=revision, tqdm_class=progress)
    except Exception as error:  # the hub's, its HTTP client's and the disk's
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise BackboneUnavailableError(
                f"Could not store {filename} of {repository} ({error}). HF_HOME must name a writable folder "
                "with free space."
            ) from error
        absent = errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError
        raise (BackboneError if isinstance(error, absent) else BackboneUnavailableError)(
            f"Could not download {filename} of {repository} from Hugging Face ({type(error).__name__}). "
            "Check the connection, or copy the repository's files into a folder and name that."
        ) from error


def _logged_progress(repository: str) -> Any:
    """A stand-in for the hub's progress bar, which shows only on a terminal."""
    from tqdm import tqdm

    class LoggedProgress(tqdm):
        def __init__(self, total: int | None = None, initial: int = 0, position: int = 0, **_: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)
            # A second bar counts the same bytes again, as they are written.
            self._reported = math.inf if position else time.monotonic()

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if time.monotonic() - self._reported >= _REPORT_SECONDS:
                self._reported = time.monotonic()
                of_total = f" of {self.total / 1e6:.0f}" if self.total else ""
                logger.info("Downloading %s: %.0f%s MB", repository, self.n / 1e6, of_total)

    return LoggedProgress
