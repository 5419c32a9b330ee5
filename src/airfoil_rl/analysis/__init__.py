"""Spectra, statistics, figures and the report."""
