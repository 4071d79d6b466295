"""Compilation, vector instructions and threads: nothing here knows of SVMs."""
