"""The learning method: a classifier head on frozen embeddings, taught a few images at a time."""
