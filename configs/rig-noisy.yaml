# A simulated rig with five times the sensor noise.
extends: aoa16.yaml
rig:
  sensors: {noise_pa: 0.6}
