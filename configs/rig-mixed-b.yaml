# A simulated rig with a weaker jet, a quicker and gustier stall, and poor sensors.
extends: aoa16.yaml
rig:
  valve: {full_jet_mps: 19, dead_band_volts: 1.2}
  blowing: {best_f_plus: 0.66}
  stall: {separate_chords: 5, hysteresis_deg: 0.8, gust_deg: 0.3}
  shedding: {stalled_cp: 0.045}
  sensors: {noise_pa: 0.45, drift_pa: 2, drift_s: 45}
