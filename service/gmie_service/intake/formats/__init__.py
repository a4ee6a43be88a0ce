"""The kinds of archive, each read one entry at a time. No entry's name ever becomes a path."""
