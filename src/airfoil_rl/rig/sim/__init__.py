"""The simulated tunnel, and emulators that serve it over real protocols."""
