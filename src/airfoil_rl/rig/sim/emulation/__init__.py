"""Emulated devices that serve the simulated tunnel over the real protocols."""
