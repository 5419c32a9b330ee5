# Install the package beside this file first.
extends: aoa16.yaml
reward: {kind: plugin, name: gentle, options: {wear: 0.002}, air_penalty: 0.010}
