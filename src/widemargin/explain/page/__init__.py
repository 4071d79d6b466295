"""The HTML report and its player."""
