"""What the loop reads and drives: the interface, its limits and its fault checks."""
