"""SVCCV and SVRCV."""
