"""Lets a Python built for a newer SQLite load an old one, which lacks functions that gmie never calls."""

import os
import sys

flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
import sqlite3  # noqa: E402, F401

sys.setdlopenflags(flags)
