from gmie_core.vision.runtimes.fidelity import *  # noqa: F403
