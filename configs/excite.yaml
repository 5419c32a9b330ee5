# Records a minute of random pulses for `airfoil-rl identify`. The rig is simulated.
# On your own rig, add the `training` line to a config that extends yours; see docs/twin.md.
extends: aoa16.yaml
training: {excite: true, episodes: 9, test_every: 9}
