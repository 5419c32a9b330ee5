# Reattach the flow with an on/off solenoid valve, learned by DQN. The rig is simulated.
extends: aoa16.yaml
training: {episodes: 6, test_every: 2}
agent: {kind: dqn, levels_volts: [0, 5]}
