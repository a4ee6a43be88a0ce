"""The gmie command."""
