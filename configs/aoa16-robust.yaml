# One policy that holds Cp at -0.20 over a range of angles and speeds. The rig is simulated.
extends: aoa16-track.yaml
# A longer history lets the policy tell the conditions apart.
observation: {history_steps: 10}
training:
  episodes: 100
  test_every: 100
  rounds: 2
  conditions:
    - {aoa_deg: 16, speed_mps: 12}
    - {aoa_deg: 16, speed_mps: 8}
    - {aoa_deg: 15, speed_mps: 10}
    - {aoa_deg: 17, speed_mps: 10}
    - {aoa_deg: 16, speed_mps: 10}
