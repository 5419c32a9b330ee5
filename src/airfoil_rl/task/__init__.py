"""Tick rows and the pure functions of them: observation, reward and metrics."""
