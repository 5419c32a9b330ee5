"""Typed settings and their loading from YAML."""
