"""Image decoding, backbones and their runtimes."""
