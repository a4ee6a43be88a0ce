"""The HTTP service, its registry and its command line."""
