# Gain lift with three valves along the span, measured by a load cell. The rig is simulated.
# The tip is twisted out of stall, so its valve only wastes air.
extends: aoa16.yaml
observation: {taps: [0.4, 0.9], signals: [lift]}
reward:
  kind: weighted
  terms: [{signal: lift, goal: maximise}]
  air_penalty: 0.05
rig:
  sections:
    - {name: root}
    - {name: middle, twist_deg: -0.5}
    - {name: tip, twist_deg: -6}
