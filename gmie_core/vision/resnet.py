from gmie_core.vision.encoders.resnet import *  # noqa: F403
