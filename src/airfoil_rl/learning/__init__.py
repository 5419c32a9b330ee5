"""Learners and model fitting: the only package that imports torch."""
