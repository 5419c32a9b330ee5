"""Using a trained policy: finding, evaluating and exporting it."""
