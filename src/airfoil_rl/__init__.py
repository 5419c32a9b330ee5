"""Learning control of flow separation on a wind-tunnel wing."""
