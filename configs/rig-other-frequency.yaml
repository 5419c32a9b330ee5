# A simulated rig whose flow responds most at 14 Hz instead of 25 Hz, in a narrower band.
extends: aoa16.yaml
rig:
  blowing: {best_f_plus: 0.28, quality: 1.5}
