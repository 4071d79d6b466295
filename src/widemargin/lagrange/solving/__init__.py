"""Finding the points that can be optimal, by algebra or by numeric search."""
