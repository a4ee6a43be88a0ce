"""Why a backbone cannot be loaded or run. Every message says what to do."""


class BackboneError(ValueError):
    """A backbone is unknown or cannot be loaded."""


class BackboneUnavailableError(BackboneError):
    """The fault lies with the machine and may pass: no connection, a full disk, too little memory."""


class CudaUnusableError(BackboneError):
    """CUDA was asked for, and this process cannot use it."""


class CudaFaultError(RuntimeError):
    """The GPU failed while it ran. CUDA stays unusable until the process ends."""


class ConversionError(RuntimeError):
    """ONNX cannot express a network."""
