"""Linear machines, solved through their weights. The intercept is one more column."""
