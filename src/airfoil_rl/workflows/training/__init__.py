"""Training runs: their start, their schedule and their resumption."""
