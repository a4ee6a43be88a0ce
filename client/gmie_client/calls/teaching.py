"""Sending photos to learn."""

import os
from collections.abc import Iterable
from json import dumps
from typing import Any, Literal, Unpack

from gmie_client import models
from gmie_client.calls.base import Calls, JobOptions, given, segment
from gmie_client.uploads import Folder, ImageSources, file_parts, folders_part


def _class_fields(
    name: str, description: str | None, group: str | None, metadata: dict[str, Any] | None
) -> dict[str, str]:
    return given(
        name=name, description=description, group=group, metadata=dumps(metadata) if metadata else None
    )


class Teaching(Calls):
    def teach(
        self,
        name: str,
        images: ImageSources,
        test_images: ImageSources = (),
        *,
        description: str | None = None,
        group: str | None = None,
        metadata: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Teach a new class. A name that is taken is refused with status 409."""
        files = file_parts("images", images) + file_parts("test_images", test_images)
        fields = _class_fields(name, description, group, metadata)
        return self._run("POST", "/classes", options, data=fields, files=files)

    def teach_folders(
        self,
        *folders: Folder | Iterable[Folder],
        classes: models.ClassLevel | None = None,
        test: bool = False,
        encoding: str | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Teach class folders, or a data set's folder, as one session, in bounded memory.

        `classes` says which of nested folders is the class. With `test`, every photo is a test image.
        """
        fields = given(classes=classes, encoding=encoding, role="test" if test else None)
        return self._run("POST", "/sessions", options, data=fields, files=[folders_part(folders)])

    def teach_archive(
        self,
        archive: str | os.PathLike[str],
        encoding: str | None = None,
        *,
        classes: models.ClassLevel | None = None,
        test: bool = False,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Teach a ZIP, a tar archive or a Teachable Machine project as one session.

        `encoding` is the code page of its names, such as cp949, for an archive that does not state it.
        """
        fields = given(classes=classes, encoding=encoding, role="test" if test else None)
        return self._run("POST", "/sessions", options, data=fields, files=file_parts("archive", archive))

    def add_images(
        self,
        class_id: str,
        images: ImageSources = (),
        test_images: ImageSources = (),
        **options: Unpack[JobOptions],
    ) -> models.Job:
        files = file_parts("images", images) + file_parts("test_images", test_images)
        return self._run("POST", f"/classes/{segment(class_id)}/images", options, files=files)

    def correct(
        self,
        name: str,
        images: ImageSources,
        role: Literal["shot", "test"] = "shot",
        *,
        description: str | None = None,
        group: str | None = None,
        metadata: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> models.Job:
        """Say that `images` show `name`, a class that exists or a new one."""
        files = file_parts("images", images)
        return self._run(
            "POST",
            "/corrections",
            options,
            data=_class_fields(name, description, group, metadata) | {"role": role},
            files=files,
        )

    def add_negatives(self, images: ImageSources, **options: Unpack[JobOptions]) -> models.Job:
        """Teach examples of what is none of the classes."""
        return self._run("POST", "/negatives", options, files=file_parts("images", images))
