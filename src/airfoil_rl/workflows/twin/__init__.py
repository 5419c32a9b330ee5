"""Fitting a twin of a rig to its logs, and judging it."""
