"""Okabe and Ito's colours, which readers with any common colour blindness can tell apart."""

ORANGE, BLUE, GREEN, RED = "#e69f00", "#0072b2", "#009e73", "#d55e00"
CLASS_COLOURS = ORANGE, BLUE, GREEN, "#cc79a7", "#56b4e9", RED, "#f0e442", "#999999"
INK, GREY, PALE = "#1f2933", "#7b8794", "#eef1f4"


def class_colour(number: int) -> str:
    """Return the colour that the class in this position has in every plot."""
    return CLASS_COLOURS[number % len(CLASS_COLOURS)]
