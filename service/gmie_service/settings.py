"""Everything an operator can set, read from `GMIE_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AnyUrl, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MB = 1_000_000


class Settings(BaseSettings):
    # Compose passes a variable that is not set as an empty one.
    model_config = SettingsConfigDict(env_prefix="GMIE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(Path("gmie-data"), validate_default=True)
    database_url: str | None = None
    storage_url: str | None = None
    broker_url: str | None = None

    backbone: str = "default"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    runtime: Literal["auto", "torch"] = "auto"
    threads: PositiveInt | None = None
    queue_capacity: PositiveInt = 256

    api_key: SecretStr | None = None
    allowed_hosts: Annotated[list[str], NoDecode] = []
    cors_origins: Annotated[list[str], NoDecode] = []
    root_path: str = ""

    max_image_bytes: PositiveInt = 200 * MB
    max_predict_bytes: PositiveInt = 500 * MB
    max_upload_bytes: PositiveInt = 2_000 * MB
    max_archive_bytes: PositiveInt = 50_000 * MB
    max_archive_entries: PositiveInt = 200_000
    body_timeout_seconds: PositiveFloat = 60

    inbox_max_items: PositiveInt = 5_000
    inbox_max_days: PositiveFloat = 30

    lease_seconds: PositiveFloat = 20
    stall_seconds: PositiveFloat = 1800
    sweep_seconds: PositiveFloat = 2
    max_attempts: PositiveInt = 5

    liveness_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"(postgres(ql)?(\+\w+)?://|sqlite:///.)", url):
            raise ValueError("write it as postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///PATH")
        return url

    @field_validator("allowed_hosts", "cors_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, hosts: str | list[str]) -> list[str]:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_send_them(cls, typed: list[str]) -> list[str]:
        origins = []
        for text in typed:
            if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*?#@]+/?", text):
                raise ValueError(f"name each origin in full, such as https://shop.example, not {text!r}")
            origins.append(str(AnyUrl(text)).rstrip("/"))
        return origins

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, typed: str) -> str:
        prefix = f"/{typed.strip(' /')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII):
            raise ValueError("write it as a path, such as /gmie")
        if prefix in ("/v1", "/static", "/health", "/docs", "/metrics"):
            raise ValueError(f"the service has a path {prefix} of its own; choose another prefix")
        return prefix
