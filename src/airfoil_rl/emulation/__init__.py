"""The simulated tunnel behind real protocols, to rehearse a run on hardware."""
