"""SMO as the textbooks give it, in plain NumPy. Read it beside docs/derivation.md.

`state` holds the multipliers and the stopping rule, `step` improves one pair, `pairs` has the three
ways to choose that pair, and `solve` runs one of them to the end.
"""
