"""Reads labelled images as people keep them: in class folders, or with a label file. Imports no torch."""
