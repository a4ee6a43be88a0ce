"""The routes that bring images to learn."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

import anyio
from fastapi import Depends, File, Form, Response, UploadFile

from gmie_service.api.form_fields import MAY_BE_UNUSED, refuse_unknown_fields
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, JobRequest, TheJobRequest
from gmie_service.api.state import TheService
from gmie_service.intake.teach import teach_archive, teach_form
from gmie_service.registry.class_details import ClassDetails, parse_metadata

FORM = needs("teach", body_limit="max_upload_bytes")

Name = Annotated[str, Form(examples=["Kiwi"])]
Images = Annotated[list[UploadFile], MAY_BE_UNUSED, File()]
Shots = Annotated[list[UploadFile] | None, MAY_BE_UNUSED, File(description="Photos to learn from.")]
TestImages = Annotated[
    list[UploadFile] | None,
    MAY_BE_UNUSED,
    File(description="Photos that are only measured on, never learned."),
]
# Optional text is blank by default, or Swagger UI would fill in the word "string".
Description = Annotated[str, Form(description="What the class looks like, in English.")]
Group = Annotated[str, Form(description="Such as Fruit.")]
Metadata = Annotated[str, Form(description='A JSON object, such as {"sku": "4711"}.')]

router = guarded_router(PROJECT, "teach")
router.dependencies.append(Depends(refuse_unknown_fields))


async def _teach(
    job_request: JobRequest, by_role: Mapping[str, list[UploadFile] | None], **target: Any
) -> Response:
    service = job_request.service
    teach = partial(teach_form, service.registry, service.settings, job_request.submission, by_role, **target)
    return await job_request.reply(await anyio.to_thread.run_sync(teach, limiter=service.upload_threads))


@router.post("/classes", openapi_extra=FORM, **MAKES_JOB)
async def teach_class(
    job_request: TheJobRequest,
    name: Name,
    images: Images,
    test_images: TestImages = None,
    description: Description = "",
    group: Group = "",
    metadata: Metadata = "",
) -> Response:
    """Teach a new class. One photo works, and five is usual."""
    details = ClassDetails(description, group, parse_metadata(metadata))
    by_role = {"shot": images, "test": test_images}
    return await _teach(job_request, by_role, name=name, details=details, must_be_new=True)


@router.post("/sessions", openapi_extra=needs("teach", body_limit="max_archive_bytes"), **MAKES_JOB)
async def teach_session(
    service: TheService,
    job_request: TheJobRequest,
    archive: Annotated[
        UploadFile,
        File(description="A ZIP, tar or Teachable Machine file: class folders, or images and a label file."),
    ],
    classes: Annotated[
        Literal["leaf", "top"] | None, Form(description="Which folder of a nested layout is the class.")
    ] = None,
    role: Annotated[
        Literal["test"] | None, Form(description="Makes every image that has a class a test image.")
    ] = None,
    encoding: Annotated[
        str,
        Form(pattern=r"^[\w-]{0,20}$", description="Of the names and the label file, if asked for."),
    ] = "",
) -> Response:
    """Teach many classes as one version. A folder named like an existing class adds to it."""
    arguments = service.registry, service.settings, job_request.submission, archive.file, encoding or None
    job = await anyio.to_thread.run_sync(
        teach_archive, *arguments, classes, role, limiter=service.upload_threads
    )
    return await job_request.reply(job)


@router.post("/classes/{class_id}/images", openapi_extra=FORM, **MAKES_JOB)
async def add_images(
    job_request: TheJobRequest, class_id: str, images: Shots = None, test_images: TestImages = None
) -> Response:
    """Add shots or test images to a class, also while it is still being learned."""
    return await _teach(job_request, {"shot": images, "test": test_images}, class_id=class_id)


@router.post("/corrections", openapi_extra=FORM, **MAKES_JOB)
async def correct(
    job_request: TheJobRequest,
    name: Name,
    images: Images,
    role: Annotated[Literal["shot", "test"], Form()] = "shot",
    description: Description = "",
    group: Group = "",
    metadata: Metadata = "",
) -> Response:
    """Add misclassified photos under their right name, which may be that of a new class."""
    details = ClassDetails(description, group, parse_metadata(metadata))
    return await _teach(job_request, {role: images}, name=name, details=details)


@router.post("/negatives", openapi_extra=FORM, **MAKES_JOB)
async def add_negatives(job_request: TheJobRequest, images: Images) -> Response:
    """Add photos of what is none of the classes, such as an empty shelf. Photos like them become unknown."""
    return await _teach(job_request, {"negative": images})
