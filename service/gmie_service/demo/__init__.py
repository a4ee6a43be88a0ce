"""The pictures that `gmie demo` teaches."""
