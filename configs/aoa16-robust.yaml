# One policy that holds Cp at -0.20 over a range of angles and speeds. The rig is simulated.
extends: aoa16-track.yaml
training:
  episodes: 60
  test_every: 60
  rounds: 2
  conditions:
    - {aoa_deg: 16, speed_mps: 12}
    - {aoa_deg: 16, speed_mps: 8}
    - {aoa_deg: 15, speed_mps: 10}
    - {aoa_deg: 17, speed_mps: 10}
    - {aoa_deg: 16, speed_mps: 10}
