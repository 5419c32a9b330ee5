# A simulated rig with a sticky, slow valve, longer tubes and a lower best frequency.
extends: aoa16.yaml
rig:
  valve: {dead_band_volts: 1.8, hysteresis_volts: 0.5, lag_s: 0.006}
  blowing: {best_f_plus: 0.35}
  sensors: {delay_s: 0.006, lag_s: 0.01, noise_pa: 0.3}
