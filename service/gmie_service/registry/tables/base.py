"""What all tables share."""

from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    MetaData,
    Text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        int: BigInteger,
        float: Double,
        str: Text,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON,
    }
    __mapper_args__: ClassVar = {"eager_defaults": True}  # type: ignore[misc]


def project_key(**options: Any) -> Mapped[Any]:
    return mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), **options)
