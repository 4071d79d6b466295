"""Linear machines, solved through their weights. The intercept is one more column.

Each method runs from start to end in one compiled call. Arrays are flat: with k scores for a row,
the weights are k runs of `width` numbers, and the multipliers are one run of k for each row.
"""
