"""The routes that bring images to learn."""

from typing import Annotated, Literal

from fastapi import Depends, File, Form, Request, Response, UploadFile

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.errors import InvalidError
from gmie_service.intake.archive import stage_archive
from gmie_service.registry.names import clean_name

FORM = needs("teach", body_limit="max_upload_bytes")

Name = Annotated[str, Form(examples=["Kiwi"])]
Images = Annotated[list[UploadFile], File()]
Shots = Annotated[list[UploadFile] | None, File(description="Photos to learn from.")]
TestImages = Annotated[
    list[UploadFile] | None, File(description="Photos that are only measured on, never learned.")
]


async def _refuse_stray_files(request: Request) -> None:
    """Photos under a misspelt field would be dropped in silence."""
    fields = {field.alias for field in request.scope["route"].dependant.body_params}
    for name, value in (await request.form()).multi_items():
        if name not in fields and not isinstance(value, str):
            raise InvalidError(
                f"There is no field `{name}`. This route takes `{'`, `'.join(sorted(fields))}`."
            )


router = guarded_router(PROJECT, "teach")
router.dependencies.append(Depends(_refuse_stray_files))


@router.post("/classes", openapi_extra=FORM, **MAKES_JOB)
async def teach_class(
    job_request: TheJobRequest, name: Name, images: Images, test_images: TestImages = None
) -> Response:
    """Teach a new class. One photo works, and five is usual."""
    return await job_request.teach(
        job_request.form(clean_name(name), {"shot": images, "test": test_images}), must_be_new=True
    )


@router.post("/sessions", openapi_extra=needs("teach", body_limit="max_archive_bytes"), **MAKES_JOB)
async def teach_session(
    job_request: TheJobRequest,
    archive: Annotated[
        UploadFile, File(description="A ZIP of `<class>/*`, or `train/<class>/*` and `test/<class>/*`.")
    ],
    encoding: Annotated[
        str | None,
        Form(pattern=r"^[\w-]{1,20}$", description="The code page of the names, if the service asks for it."),
    ] = None,
) -> Response:
    """Teach many classes as one version. A folder named like an existing class adds to it."""
    return await job_request.teach(
        lambda stage: stage_archive(stage, job_request.service.settings, archive.file, encoding)
    )


@router.post("/classes/{class_id}/images", openapi_extra=FORM, **MAKES_JOB)
async def add_images(
    job_request: TheJobRequest, class_id: str, images: Shots = None, test_images: TestImages = None
) -> Response:
    """Add shots or test images to a class."""
    return await job_request.teach(
        job_request.form(None, {"shot": images, "test": test_images}), class_id=class_id
    )


@router.post("/corrections", openapi_extra=FORM, **MAKES_JOB)
async def correct(
    job_request: TheJobRequest,
    name: Name,
    images: Images,
    role: Annotated[Literal["shot", "test"], Form()] = "shot",
) -> Response:
    """Add misclassified photos under their right name, which may be that of a new class."""
    return await job_request.teach(job_request.form(clean_name(name), {role: images}))


@router.post("/negatives", openapi_extra=FORM, **MAKES_JOB)
async def add_negatives(job_request: TheJobRequest, images: Images) -> Response:
    """Add photos of what is none of the classes, such as an empty shelf. Photos like them become unknown."""
    return await job_request.teach(job_request.form(None, {"negative": images}))
