"""Drivers for real pressure sensors and valve outputs."""
