"""Kernel values, in tiles and in weighted sums."""
