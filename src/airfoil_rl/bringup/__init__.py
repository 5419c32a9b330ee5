"""Checking and calibrating a rig."""
