# Hold Cp at the trailing-edge tap at -0.20, a half-attached state. The rig is simulated.
extends: aoa16.yaml
reward: {kind: continuous, target_cp: -0.20, air_penalty: 0.001}
training: {episodes: 60, test_every: 4}
agent:
  # Tracking needs fine commands: no blur on the target action, and an actor kept off its limits.
  target_noise: 0
  saturation_penalty: 0.01
  weight_decay: 0.15
  annealing_s: 20
  averaging: 0.15
  # Else it leans on the sensors' zeros of the day.
  zero_error_cp: 0.015
