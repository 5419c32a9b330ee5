# The training runs behind Figs. 8-16. A case is named by its method, what the policy observes
# (pressure alone, or its past commands too) and its reward. reproduce.py judges the outcome.
seeds: [0, 1, 2]
evaluate: {episodes: 3}
cases:
  # The paper's method
  paper pressure Ca 0:
    config: paper.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0}}
  paper pressure Ca 0.005:
    config: paper.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.005}}
  paper pressure Ca 0.010:
    config: paper.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.010}}
  paper pressure Ca 0.020:
    config: paper.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.020}}
  paper pressure hold -0.20:
    config: paper.yaml
    set:
      observation.past_commands: false
      reward: {kind: continuous, target_cp: -0.20, air_penalty: 0.001}
  paper commands Ca 0.010:
    config: paper.yaml
    set: {reward: {air_penalty: 0.010}}
  paper commands Ca 0.020:
    config: paper.yaml
    set: {reward: {air_penalty: 0.020}}
  paper commands hold -0.10:
    config: paper.yaml
    set: {reward: {kind: continuous, target_cp: -0.10, air_penalty: 0.001}}
  paper commands hold -0.20:
    config: paper.yaml
    set: {reward: {kind: continuous, target_cp: -0.20, air_penalty: 0.001}}
    evaluate:
      conditions: [{}, {aoa_deg: 15}, {aoa_deg: 17}, {speed_mps: 8}, {speed_mps: 12}]
  # Our defaults
  ours pressure Ca 0:
    config: aoa16.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0}}
  ours pressure Ca 0.005:
    config: aoa16.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.005}}
  ours pressure Ca 0.010:
    config: aoa16.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.010}}
  ours pressure Ca 0.020:
    config: aoa16.yaml
    set: {observation.past_commands: false, reward: {air_penalty: 0.020}}
  ours pressure hold -0.20:
    config: aoa16-track.yaml
    set:
      observation.past_commands: false
      reward: {kind: continuous, target_cp: -0.20, air_penalty: 0.001}
  ours commands Ca 0.010:
    config: aoa16.yaml
    set: {reward: {air_penalty: 0.010}}
  ours commands Ca 0.020:
    config: aoa16.yaml
    set: {reward: {air_penalty: 0.020}}
  ours commands hold -0.10:
    config: aoa16-track.yaml
    set: {reward: {kind: continuous, target_cp: -0.10, air_penalty: 0.001}}
  ours commands hold -0.20:
    config: aoa16-track.yaml
    set: {reward: {kind: continuous, target_cp: -0.20, air_penalty: 0.001}}
    evaluate:
      conditions: [{}, {aoa_deg: 15}, {aoa_deg: 17}, {speed_mps: 8}, {speed_mps: 12}]
