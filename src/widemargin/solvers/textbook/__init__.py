"""SMO as the textbooks give it, in plain NumPy. Read it beside docs/theory/smo-step.md.

`state` holds the multipliers and the stopping rule, `step` improves one pair, `pairs` has the four
ways to choose that pair, and `solve` runs one of them to the end.
"""
