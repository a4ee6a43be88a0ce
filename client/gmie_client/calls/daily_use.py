"""Daily use: classifying, the inbox, and how the model fares in the field."""

import os
from collections.abc import Iterable
from typing import Any, Literal, Unpack

from gmie_client import models
from gmie_client.calls.base import Calls, JobOptions, given, segment
from gmie_client.uploads import Folder, ImageSources, file_parts, folders_part


class DailyUse(Calls):
    def predict(
        self,
        images: ImageSources,
        *,
        top_k: int = 5,
        version: int | None = None,
        explain: bool = False,
        regions: Iterable[models.Region] = (),
        capture: bool = True,
    ) -> models.Predictions:
        """Classify one image or several in one request. An unreadable one among several gets an `error`.

        There is a result for each image and region. Without `capture`, nothing is kept or counted.
        """
        query: dict[str, Any] = {"top_k": top_k, "version": version, "explain": explain, "capture": capture}
        query["region"] = [",".join(map(str, region)) for region in regions]
        return self._connection.fetch(
            models.Predictions,
            "POST",
            f"{self._root}/predict",
            query=query,
            files=file_parts("images", images),
        )

    def send_feedback(self, inbox_id: str, name: str) -> None:
        """Say what a photo really showed. Nothing is learned until it is labelled."""
        self._connection.send("POST", f"{self._root}/inbox/{segment(inbox_id)}/feedback", json={"name": name})

    def add_to_inbox(self, images: ImageSources, **options: Unpack[JobOptions]) -> models.Job:
        """Add photos that have no label. The job makes no version."""
        return self._run("POST", "/inbox", options, files=file_parts("images", images))

    def add_folders_to_inbox(
        self, *folders: Folder | Iterable[Folder], **options: Unpack[JobOptions]
    ) -> models.Job:
        return self._run("POST", "/inbox", options, files=[folders_part(folders)])

    def add_archive_to_inbox(
        self, archive: str | os.PathLike[str], encoding: str | None = None, **options: Unpack[JobOptions]
    ) -> models.Job:
        return self._run(
            "POST", "/inbox", options, data=given(encoding=encoding), files=file_parts("archive", archive)
        )

    def inbox(
        self,
        order: Literal["uncertain", "newest"] = "uncertain",
        *,
        only: Literal["random", "feedback"] | None = None,
        limit: int | None = None,
    ) -> list[models.InboxItem]:
        return self._items(
            models.Page[models.InboxItem], f"{self._root}/inbox", limit, order=order, only=only
        )

    def inbox_size(self) -> int:
        return self._connection.fetch(
            models.InboxPage, "GET", f"{self._root}/inbox", query={"limit": 1}
        ).total

    def inbox_groups(self, limit: int | None = None) -> list[models.InboxGroup]:
        """Items that look alike, the largest group first. Of a large inbox, only the least certain items."""
        return self._items(models.Page[models.InboxGroup], f"{self._root}/inbox/groups", limit)

    def inbox_item(self, inbox_id: str) -> models.InboxItem:
        return self._connection.fetch(models.InboxItem, "GET", f"{self._root}/inbox/{segment(inbox_id)}")

    def inbox_content(self, inbox_id: str) -> bytes:
        """The file as it was sent."""
        return self._connection.send("GET", f"{self._root}/inbox/{segment(inbox_id)}/content").content

    def inbox_thumbnail(self, inbox_id: str, size: int = 256) -> bytes:
        """An upright JPEG."""
        path = f"{self._root}/inbox/{segment(inbox_id)}/thumbnail"
        return self._connection.send("GET", path, query={"size": size}).content

    def label_inbox(
        self, labels: Iterable[models.InboxLabel | dict[str, Any]], **options: Unpack[JobOptions]
    ) -> models.Job:
        """Learn any number of items as one version. They leave the inbox."""
        dumped = [models.InboxLabel.model_validate(label).model_dump(exclude_none=True) for label in labels]
        return self._run("POST", "/inbox/labels", options, json={"labels": dumped})

    def erase_from_inbox(self, inbox_ids: str | Iterable[str]) -> None:
        ids = [inbox_ids] if isinstance(inbox_ids, str) else list(inbox_ids)
        self._connection.send("POST", f"{self._root}/inbox/erase", json={"ids": ids})

    def empty_inbox(self) -> None:
        self._connection.send("DELETE", f"{self._root}/inbox")

    def field(self, days: int = 30) -> models.FieldReport:
        """Predictions, unknown rate, confidence and accuracy by day, and whether the photos have drifted."""
        return self._connection.fetch(models.FieldReport, "GET", f"{self._root}/field", query={"days": days})
