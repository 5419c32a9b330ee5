# A simulated rig with long pressure tubes, whose readings are late and smoothed.
extends: aoa16.yaml
rig:
  sensors: {delay_s: 0.012, lag_s: 0.02}
