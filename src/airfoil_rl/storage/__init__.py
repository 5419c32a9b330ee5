"""Run folders, episode files, journals and policy files."""
