"""Fitting a simulated twin to a rig's logs, and running it."""
