"""Structured logs: JSON lines on standard error, or coloured text when that is a terminal."""

import logging
import sys

import structlog


def configure_logging(level: str) -> None:
    annotate: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*annotate, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    # Both renderers escape control characters, so users' text cannot forge a line.
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(repr_native_str=True, exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=annotate))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("gmie_service", "gmie_worker", "gmie_core"):
        logging.getLogger(package).setLevel(level.upper())
