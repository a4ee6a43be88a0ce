from gmie_core.vision.tools.explanation import *  # noqa: F403
