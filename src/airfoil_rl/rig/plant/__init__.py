"""A lab's own plant, written in one Python file, as a rig."""
