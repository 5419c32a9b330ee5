"""The parts of the Python API that span several features, or that programs import by name."""
