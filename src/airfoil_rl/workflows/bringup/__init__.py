"""From a wired rig to its first run: init, check, calibrate and shut."""
