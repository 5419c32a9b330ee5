"""Scoring, mapping and tuning the simple controllers."""
