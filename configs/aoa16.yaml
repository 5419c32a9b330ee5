# Reattach the flow over a stalled wing with as little air as possible. The rig is simulated.
flow: {aoa_deg: 16, speed_mps: 10, density_kg_m3: 1.225}
observation: {taps: [0.4, 0.9], history_steps: 5, past_commands: true}
reward: {kind: discrete, air_penalty: 0.010}
loop: {rate_hz: 100, episode_s: 5, rest_s: 1}
training: {episodes: 6, test_every: 1}
rig: {kind: sim}
