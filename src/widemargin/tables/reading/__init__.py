"""Reading a file: its header, its rows, and the examples that they make."""
