"""How results look in a notebook."""

from collections.abc import Iterable
from html import escape


def html_table(rows: Iterable[Iterable[str]], caption: str) -> str:
    """Return a table of left-aligned text, in which no cell is read as HTML or as a formula."""
    cell = '<td style="text-align: left">{}</td>'
    body = "".join(f"<tr>{''.join(cell.format(escape(c)) for c in row)}</tr>" for row in rows)
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<table class="{classes}"><caption>{escape(caption)}</caption>{body}</table>'
