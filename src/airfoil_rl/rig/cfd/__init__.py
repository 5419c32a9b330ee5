"""A two-dimensional Navier–Stokes plant. Lengths are in chords or diameters, and speeds in U."""
