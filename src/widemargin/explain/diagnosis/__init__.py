"""What is amiss with a fit, and how two fits differ."""
