"""Scoring and tuning the simple controllers."""
