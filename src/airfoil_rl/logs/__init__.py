"""Working from logged episodes, without the rig."""
