# A simulated rig whose sensors' zeros each drift by 3 Pa (0.05 in Cp) as they warm up.
extends: aoa16.yaml
rig:
  sensors: {drift_pa: 3, drift_s: 30}
