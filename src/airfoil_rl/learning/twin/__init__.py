"""Fitting a model of a rig to its logs. Only `neural_fit` imports torch."""
