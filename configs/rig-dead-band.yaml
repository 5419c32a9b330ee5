# A simulated rig whose valve stays shut over the lower half of its range.
extends: aoa16.yaml
rig:
  valve: {dead_band_volts: 2.5}
