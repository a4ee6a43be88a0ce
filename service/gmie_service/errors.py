"""Refusals. The message of each names the cause and what to do; the API sends it as `detail`."""

import errno


class ServiceError(Exception):
    """`code` and `fields` are for programs, which must not depend on the message's wording."""

    status = 500

    def __init__(self, message: str, *, code: str | None = None, **fields: object) -> None:
        super().__init__(message)
        self.code, self.fields = code, fields


class UnauthorizedError(ServiceError):
    status = 401


class ForbiddenError(ServiceError):
    status = 403


class NotFoundError(ServiceError):
    status = 404


class ConflictError(ServiceError):
    status = 409


class GoneError(ServiceError):
    status = 410


class TooLargeError(ServiceError):
    status = 413


class InvalidError(ServiceError):
    status = 422


class UnavailableError(ServiceError):
    status = 503


class OutageError(UnavailableError):
    """The database or the blob store does not answer. Trying again later may work."""


class DiskFullError(OutageError):
    status = 507


class DamagedError(UnavailableError):
    """A stored file is missing or does not match its checksum."""


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
