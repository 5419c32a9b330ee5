"""Everything that turns tick rows into a valve command."""
