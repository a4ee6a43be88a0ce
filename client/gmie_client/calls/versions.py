"""Versions and their accuracy."""

import os
from pathlib import Path
from typing import Any, Unpack

from gmie_client import models
from gmie_client.calls.base import Calls, JobOptions


class Versions(Calls):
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

    def activate(self, version: int) -> models.ActivatedVersion:
        """Roll back or forward."""
        return self._connection.fetch(
            models.ActivatedVersion, "POST", f"{self._root}/versions/{version:d}/activate"
        )

    def export(self, version: int) -> bytes:
        """The version as one ONNX file."""
        return self._connection.send("GET", f"{self._root}/versions/{version:d}/export").content

    def save_export(self, version: int, file: str | os.PathLike[str]) -> None:
        """The same, written to a file in bounded memory."""
        self._connection.download(f"{self._root}/versions/{version:d}/export", Path(file))

    def mistakes(
        self,
        version: int,
        evaluation: models.Evaluation | None = None,
        *,
        class_id: str | None = None,
        predicted_class_id: str | None = None,
    ) -> list[models.Mistake]:
        """The images that the version gave a wrong label, or called unknown."""
        query: dict[str, Any] = {
            "evaluation": evaluation,
            "class_id": class_id,
            "predicted_class_id": predicted_class_id,
        }
        return self._items(
            models.Page[models.Mistake], f"{self._root}/versions/{version:d}/mistakes", **query
        )

    def change_backbone(self, backbone: str, **options: Unpack[JobOptions]) -> models.Job:
        """Learn the active version's images again on another backbone. A dry run compares the two."""
        return self._run("POST", "/backbone", options, json={"backbone": backbone})

    def change_region(self, region: models.Region | None, **options: Unpack[JobOptions]) -> models.Job:
        """Learn and classify only this part of every image; None is the whole."""
        return self._run("POST", "/region", options, json={"region": region})
