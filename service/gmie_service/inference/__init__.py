"""Serving: the loaded models and the queue in front of the backbone."""
