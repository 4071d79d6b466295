"""Owners of rows that live outside this process."""
