from gmie_core.vision.tools.export import *  # noqa: F403
