"""Runs jobs: turns stored images into new model versions."""
