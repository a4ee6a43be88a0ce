from gmie_core.vision.errors import ConversionError  # noqa: F401
