"""Fitted estimators as a whole: saving, loading, certifying and converting them."""
