rig:
  kind: plugin
  plant: oscillator.py:Oscillator
  options: {frequency_hz: 5}
  signals: [{name: position}, {name: amplitude}]
  actuators: [{name: force, min: -0.5, max: 0.5}]
observation: {signals: [position], history_steps: 3}
reward:
  kind: weighted
  terms: [{signal: amplitude, goal: minimise}]
loop: {episode_s: 2, rest_s: 0, settling_s: 1}
training: {episodes: 4}
