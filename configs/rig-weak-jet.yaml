# A simulated rig whose jet is too weak to reattach the flow by steady blowing.
extends: aoa16.yaml
rig:
  valve: {full_jet_mps: 17}
