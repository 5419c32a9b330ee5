# A SIMULATED rig: the neural twin that `identify` fitted to SIMULATED logs.
# Logs: 'ex'
# Held-out error in free run: 0.037 Cp (rms).
seed: 0
flow:
  aoa_deg: 16.0
  speed_mps: 10.0
  density_kg_m3: 1.225
wing:
  chord_m: 0.2
  slot_m: 0.001
observation:
  taps: [0.4, 0.9]
  history_steps: 5
  past_commands: true
  step_s: 0.01
reward:
  tap: 0.9
  threshold_cp: -0.3
  air_penalty: 0.01
  air_exponent: 1.0
  kind: discrete
loop:
  rate_hz: 100.0
  episode_s: 5.0
  rest_s: 1.0
limits:
  max_volts: 5.0
  slew_volts_per_s: null
  full_command_s: null
  fault_s: 0.25
  frozen_s: 0.4
  stall_s: 0.15
  speed_tolerance: 0.15
training:
  episodes: 12
  test_every: 2
  excite: false
  conditions: []
  rounds: 1
agent:
  hidden: [64, 64]
  batch_size: 128
  learning_rate: 0.002
  weight_decay: 0.0
  target_rate: 0.04
  horizon_s: 0.1
  return_span_s: 0.01
  updates_per_s: 1.0
  annealing_s: 12.0
  averaging: 0.05
  buffer_s: 600.0
  warm_up_s: 0.5
  random_start_s: 2.0
  zero_error_cp: 0.0
  standardise: true
  kind: td3
  layer_norm: true
  policy_delay: 2
  target_noise: 0.1
  target_noise_clip: 0.5
  exploration_noise: 0.3
  saturation_penalty: 0.0001
offline:
  updates: 10000
  imitation: 0.05
rig:
  kind: neural
  weights: twin-weights.h5
  sha256: 687c0b5d8ef1de688e55b504d062cd6b52a8be421517eb49269458dc89156865
  taps: [0.4, 0.9]
  rate_hz: 100.0
  max_volts: 5.0
  conditions:
  - aoa_deg: 16.0
    speed_mps: 10.0
    density_kg_m3: 1.225
