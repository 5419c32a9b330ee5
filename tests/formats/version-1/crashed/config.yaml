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
  episode_s: 1.0
  rest_s: 0.1
limits:
  max_volts: 5.0
  slew_volts_per_s: 300.0
  full_command_s: null
  fault_s: 0.25
  frozen_s: 0.4
  stall_s: 0.15
  speed_tolerance: 0.15
training:
  episodes: 1
  test_every: 1
  excite: false
  conditions: []
  rounds: 1
agent:
  hidden: [8]
  batch_size: 128
  learning_rate: 0.002
  weight_decay: 0.0
  target_rate: 0.04
  horizon_s: 0.1
  return_span_s: 0.01
  updates_per_s: 800.0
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
  kind: sim
  taps: [0.4, 0.9]
  valve:
    full_volts: 5.0
    full_jet_mps: 22.0
    dead_band_volts: 0.6
    hysteresis_volts: 0.2
    lag_s: 0.003
  stall:
    angle_deg: 13.5
    hysteresis_deg: 0.4
    width_deg: 0.2
    separate_chords: 7.4
    reattach_chords: 1.5
    gust_deg: 0.18
    gust_chords: 15.0
  blowing:
    steady_deg_per_cmu: 73.0
    steady_lag_chords: 0.2
    pulsed_deg: 10.0
    pulsed_half_cmu: 0.012
    best_f_plus: 0.5
    quality: 1.0
    memory_chords: 3.3
  shedding:
    strouhal: 0.18
    quality: 5.0
    attached_cp: 0.007
    stalled_cp: 0.03
  surface:
    stations: [0.1, 0.2, 0.3, 0.4, 0.5, 0.8, 0.9, 1.0]
    cp_at_0_deg: [-0.41, -0.39, -0.34, -0.28, -0.22, -0.05, 0.02, 0.15]
    cp_at_15_deg: [-2.7, -1.7, -1.19, -0.87, -0.61, -0.13, -0.05, 0.02]
    cp_stalled: [-0.72, -0.7, -0.67, -0.64, -0.61, -0.53, -0.5, -0.47]
    slot_x_over_c: 0.1
    convection: 1.0
  sensors:
    delay_s: 0.001
    lag_s: 0.003
    noise_pa: 0.12
    offset_pa: 0.2
    drift_pa: 0.0
    drift_s: 60.0
    resolution_pa: 0.076
