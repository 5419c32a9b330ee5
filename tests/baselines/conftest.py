from support.flap import flap_rig  # noqa: F401
