"""One method for each route of the service."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

from gmie_client import models
from gmie_client.connection import DEFAULT_URL, Connection
from gmie_client.errors import JobFailedError
from gmie_client.uploads import ImageSources, Part, ZippedFolders, file_parts

AnyPage = TypeVar("AnyPage", bound=models.Page[Any])

LONGEST_POLL_SECONDS = 0.5


class JobOptions(TypedDict, total=False):
    """What every method that returns a job takes."""

    dry_run: bool
    """Report the accuracy and the warnings, and change nothing."""
    wait: bool
    """True by default: return once the job has succeeded, and raise JobFailedError if it fails."""
    idempotency_key: str
    """The same key again gives the same job."""
    on_upload: Callable[[int], None]
    """Called with the bytes sent so far."""
    on_progress: Callable[[models.Job], None]
    """Called with the job each time it is polled."""


class ProjectSettings(TypedDict, total=False):
    strictness: float
    max_accuracy_loss: float | None


def _segment(value: str) -> str:
    """`value` as one segment of a path. Dots are escaped too, or `..` would climb out of it."""
    if not value:
        raise ValueError("An id or a project's name cannot be empty.")
    return quote(value, safe="").replace(".", "%2E")


class Client:
    """A client of one project. Threads may share it; `timeout` is the longest silence, in seconds."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        *,
        project: str = "default",
        timeout: float | None = 600,
    ) -> None:
        self.project = project
        self._root = f"/v1/projects/{_segment(project)}"
        self._connection = Connection(url, key, timeout)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Classifying

    def predict(
        self, images: ImageSources, *, top_k: int = 5, version: int | None = None, explain: bool = False
    ) -> models.Predictions:
        """Classify one image or several in one request. An unreadable one among several gets an `error`."""
        return self._connection.fetch(
            models.Predictions,
            "POST",
            f"{self._root}/predict",
            query={"top_k": top_k, "version": version, "explain": explain},
            files=file_parts("images", images),
        )

    # Teaching

    def teach(
        self, name: str, images: ImageSources, test_images: ImageSources = (), **options: Unpack[JobOptions]
    ) -> models.Job:
        """Teach a new class. A name that is taken is refused with status 409."""
        files = file_parts("images", images) + file_parts("test_images", test_images)
        return self._run("POST", "/classes", options, data={"name": name}, files=files)

    def teach_folders(self, *folders: str | os.PathLike[str], **options: Unpack[JobOptions]) -> models.Job:
        """Teach class folders, or a folder that holds them, as one session, in bounded memory."""
        archive: Part = ("archive", ("folders.zip", ZippedFolders([Path(folder) for folder in folders])))
        return self._run("POST", "/sessions", options, files=[archive])

    def teach_archive(
        self, archive: str | os.PathLike[str], encoding: str | None = None, **options: Unpack[JobOptions]
    ) -> models.Job:
        """Teach a ZIP of `<class>/*`, or of `train/<class>/*` and `test/<class>/*`, as one session.

        `encoding` is the code page of its names, such as cp949, for a ZIP that does not state it.
        """
        fields = {"encoding": encoding} if encoding else None
        return self._run("POST", "/sessions", options, data=fields, files=file_parts("archive", archive))

    def add_images(
        self,
        class_id: str,
        images: ImageSources = (),
        test_images: ImageSources = (),
        **options: Unpack[JobOptions],
    ) -> models.Job:
        files = file_parts("images", images) + file_parts("test_images", test_images)
        return self._run("POST", f"/classes/{_segment(class_id)}/images", options, files=files)

    def correct(
        self,
        name: str,
        images: ImageSources,
        role: Literal["shot", "test"] = "shot",
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Say that `images` show `name`, a class that exists or a new one."""
        files = file_parts("images", images)
        return self._run("POST", "/corrections", options, data={"name": name, "role": role}, files=files)

    def add_negatives(self, images: ImageSources, **options: Unpack[JobOptions]) -> models.Job:
        """Teach examples of what is none of the classes."""
        return self._run("POST", "/negatives", options, files=file_parts("images", images))

    # Classes and their images

    def classes(self) -> list[models.Class]:
        return self._items(models.Page[models.Class], f"{self._root}/classes")

    def get_class(self, class_id: str) -> models.Class:
        return self._connection.fetch(models.Class, "GET", f"{self._root}/classes/{_segment(class_id)}")

    def rename_class(self, class_id: str, name: str) -> models.Class:
        path = f"{self._root}/classes/{_segment(class_id)}"
        return self._connection.fetch(models.Class, "PATCH", path, json={"name": name})

    def merge_class(self, class_id: str, into: str, **options: Unpack[JobOptions]) -> models.Job:
        return self._run("POST", f"/classes/{_segment(class_id)}/merge", options, json={"into": into})

    def delete_class(self, class_id: str, **options: Unpack[JobOptions]) -> models.Job:
        """Erase a class and its images for good."""
        return self._run("DELETE", f"/classes/{_segment(class_id)}", options)

    def restore_class(self, class_id: str, **options: Unpack[JobOptions]) -> models.Job:
        """Learn a class again from all its stored images, after a rollback or a failed job."""
        return self._run("POST", f"/classes/{_segment(class_id)}/restore", options)

    def images(self, class_id: str | None = None, role: models.ImageRole | None = None) -> list[models.Image]:
        return self._items(models.Page[models.Image], f"{self._root}/images", class_id=class_id, role=role)

    def image_content(self, image_id: str) -> bytes:
        """The file as it was uploaded."""
        return self._connection.send("GET", f"{self._root}/images/{_segment(image_id)}/content").content

    def thumbnail(self, image_id: str, size: int = 256) -> bytes:
        """An upright JPEG."""
        path = f"{self._root}/images/{_segment(image_id)}/thumbnail"
        return self._connection.send("GET", path, query={"size": size}).content

    def move_image(
        self,
        image_id: str,
        class_id: str | None = None,
        role: models.ImageRole | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Give an image another class, another role, or both."""
        move = {name: value for name, value in {"class_id": class_id, "role": role}.items() if value}
        return self._run("PATCH", f"/images/{_segment(image_id)}", options, json=move)

    def delete_image(self, image_id: str, **options: Unpack[JobOptions]) -> models.Job:
        return self._run("DELETE", f"/images/{_segment(image_id)}", options)

    # Jobs

    def job(self, job_id: str) -> models.Job:
        return self._connection.fetch(models.Job, "GET", f"/v1/jobs/{_segment(job_id)}")

    def jobs(self, *, unfinished: bool = False) -> list[models.Job]:
        """The project's jobs, newest first."""
        return self._items(models.Page[models.Job], f"{self._root}/jobs", unfinished=unfinished)

    def wait(
        self,
        job: models.Job,
        *,
        timeout: float | None = None,
        on_progress: Callable[[models.Job], None] | None = None,
    ) -> models.Job:
        """Poll until the job has succeeded. Raises JobFailedError, or TimeoutError while the job goes on."""
        start = time.monotonic()
        while True:
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise JobFailedError(job)
            waited = time.monotonic() - start
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout} s.")
            time.sleep(min(0.05 + waited / 10, LONGEST_POLL_SECONDS))
            job = self.job(job.id)

    # Versions

    def history(self, evaluation: models.Evaluation | None = None) -> models.History:
        """The accuracy of every version, oldest first."""
        pages = list(self._pages(models.History, f"{self._root}/accuracy", {"evaluation": evaluation}))
        return pages[-1].model_copy(update={"items": [row for page in pages for row in page.items]})

    def versions(self) -> list[models.Version]:
        return self._items(models.Page[models.Version], f"{self._root}/versions")

    def version(self, number: int) -> models.Version:
        return self._connection.fetch(models.Version, "GET", f"{self._root}/versions/{number:d}")

    def graph(self, version: int) -> models.Graph:
        return self._connection.fetch(models.Graph, "GET", f"{self._root}/versions/{version:d}/graph")

    def confusion(self, version: int, evaluation: models.Evaluation | None = None) -> models.Confusion:
        path = f"{self._root}/versions/{version:d}/confusion"
        return self._connection.fetch(models.Confusion, "GET", path, query={"evaluation": evaluation})

    def activate(self, version: int) -> models.Version:
        """Roll back or forward."""
        return self._connection.fetch(models.Version, "POST", f"{self._root}/versions/{version:d}/activate")

    def export(self, version: int) -> bytes:
        """The version as one ONNX file."""
        return self._connection.send("GET", f"{self._root}/versions/{version:d}/export").content

    # Projects and keys

    def projects(self) -> list[models.Project]:
        return self._items(models.Page[models.Project], "/v1/projects")

    def get_project(self) -> models.Project:
        return self._connection.fetch(models.Project, "GET", self._root)

    def create_project(
        self, backbone: str | None = None, **settings: Unpack[ProjectSettings]
    ) -> models.Project:
        """Create the project that this client was made for."""
        project = {"name": self.project, "backbone": backbone, **settings}
        return self._connection.fetch(models.Project, "POST", "/v1/projects", json=project)

    def change_project(self, **settings: Unpack[ProjectSettings]) -> models.Project:
        return self._connection.fetch(models.Project, "PATCH", self._root, json=settings)

    def delete_project(self) -> None:
        """Erase the project with all its images and versions."""
        self._connection.send("DELETE", self._root)

    def caller(self) -> models.Caller:
        """What this client's key may do."""
        return self._connection.fetch(models.Caller, "GET", "/v1/me")

    def keys(self) -> list[models.Key]:
        return self._items(models.Page[models.Key], "/v1/keys")

    def create_key(
        self, role: models.KeyRole, label: str = "", *, every_project: bool = False
    ) -> models.IssuedKey:
        """Issue a key to this project. Its secret is in this reply only."""
        key = {"role": role, "label": label, "project": None if every_project else self.project}
        return self._connection.fetch(models.IssuedKey, "POST", "/v1/keys", json=key)

    def revoke_key(self, key_id: str) -> None:
        self._connection.send("DELETE", f"/v1/keys/{_segment(key_id)}")

    def _run(self, method: str, path: str, options: JobOptions, **body: Any) -> models.Job:
        # A misspelt `dry_run` must not become a real run.
        if unknown := options.keys() - JobOptions.__optional_keys__:
            raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
        job = self._connection.fetch(
            models.Job,
            method,
            self._root + path,
            query={"dry_run": options.get("dry_run")},
            headers={"Idempotency-Key": options.get("idempotency_key") or uuid.uuid4().hex},
            on_upload=options.get("on_upload"),
            **body,
        )
        return self.wait(job, on_progress=options.get("on_progress")) if options.get("wait", True) else job

    def _pages(self, model: type[AnyPage], path: str, query: dict[str, Any]) -> Iterator[AnyPage]:
        page = self._connection.fetch(model, "GET", path, query=query)
        yield page
        while page.next is not None:
            page = self._connection.fetch(model, "GET", path, query=query | {"cursor": page.next})
            yield page

    def _items(self, model: type[models.Page[models.Item]], path: str, **query: Any) -> list[models.Item]:
        return [item for page in self._pages(model, path, query) for item in page.items]
