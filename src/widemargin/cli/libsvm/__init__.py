"""Replacements for LIBSVM's three tools."""
