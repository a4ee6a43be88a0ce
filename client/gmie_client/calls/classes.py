"""Classes and their images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict, Unpack

from gmie_client import models
from gmie_client.calls.base import Calls, JobOptions, given, segment


class ClassChange(TypedDict, total=False):
    name: str
    description: str | None
    group: str | None
    metadata: dict[str, Any] | None


class Classes(Calls):
    def classes(self) -> list[models.Class]:
        return self._items(models.Page[models.Class], f"{self._root}/classes")

    def get_class(self, class_id: str) -> models.Class:
        return self._connection.fetch(models.Class, "GET", f"{self._root}/classes/{segment(class_id)}")

    def rename_class(self, class_id: str, name: str) -> models.Class:
        return self.change_class(class_id, name=name)

    def change_class(self, class_id: str, **changes: Unpack[ClassChange]) -> models.Class:
        """What is left out keeps its value, and None clears a detail."""
        path = f"{self._root}/classes/{segment(class_id)}"
        return self._connection.fetch(models.Class, "PATCH", path, json=changes)

    def merge_class(self, class_id: str, into: str, **options: Unpack[JobOptions]) -> models.Job:
        return self._run("POST", f"/classes/{segment(class_id)}/merge", options, json={"into": into})

    def delete_class(self, class_id: str, **options: Unpack[JobOptions]) -> models.Job:
        """Erase a class and its images for good."""
        return self._run("DELETE", f"/classes/{segment(class_id)}", options)

    def restore_class(self, class_id: str, **options: Unpack[JobOptions]) -> models.Job:
        """Learn a class again from all its stored images, after a rollback or a failed job."""
        return self._run("POST", f"/classes/{segment(class_id)}/restore", options)

    def images(self, class_id: str | None = None, role: models.ImageRole | None = None) -> list[models.Image]:
        return self._items(models.Page[models.Image], f"{self._root}/images", class_id=class_id, role=role)

    def image_content(self, image_id: str) -> bytes:
        """The file as it was uploaded."""
        return self._connection.send("GET", f"{self._root}/images/{segment(image_id)}/content").content

    def thumbnail(self, image_id: str, size: int = 256) -> bytes:
        """An upright JPEG."""
        path = f"{self._root}/images/{segment(image_id)}/thumbnail"
        return self._connection.send("GET", path, query={"size": size}).content

    def move_image(
        self,
        image_id: str,
        class_id: str | None = None,
        role: models.ImageRole | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Give an image another class, another role, or both."""
        move = given(class_id=class_id, role=role)
        return self._run("PATCH", f"/images/{segment(image_id)}", options, json=move)

    def delete_image(self, image_id: str, **options: Unpack[JobOptions]) -> models.Job:
        return self._run("DELETE", f"/images/{segment(image_id)}", options)

    def move_images(
        self,
        image_ids: Iterable[str],
        class_id: str | None = None,
        role: models.ImageRole | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Several at once, as one version."""
        return self._run(
            "POST", "/images/move", options, json=given(ids=list(image_ids), class_id=class_id, role=role)
        )

    def delete_images(self, image_ids: Iterable[str], **options: Unpack[JobOptions]) -> models.Job:
        return self._run("POST", "/images/delete", options, json={"ids": list(image_ids)})

    def suspects(self, class_id: str | None = None, limit: int | None = None) -> list[models.Suspect]:
        """Shots and test images that are probably misfiled, worst first."""
        return self._items(models.Page[models.Suspect], f"{self._root}/suspects", limit, class_id=class_id)

    def save_dataset(self, file: str | os.PathLike[str]) -> None:
        """Write all classes and images as a ZIP, which `teach_archive` takes back without loss."""
        self._connection.download(f"{self._root}/dataset", Path(file))
