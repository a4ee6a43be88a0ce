"""The commands that use a running service."""
