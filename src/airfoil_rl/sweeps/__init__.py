"""Training many settings and seeds."""
