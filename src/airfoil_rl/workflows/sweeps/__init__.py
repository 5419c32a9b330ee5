"""Settings × seeds: locally, on Dask or in turn on a rig."""
