# REAL HARDWARE: any PC, with a Pico bridge to six MS4515DO behind a TCA9548A, and a GP8403.
# Parts and wiring: docs/hardware.md. Rehearse with: airfoil-rl emulate --config pc-bridge.yaml
extends: aoa16.yaml
rig:
  kind: hardware
  calibration: ~/pc-bridge-calibration.yaml # `airfoil-rl calibrate zero` writes it
  sensors:
    driver: ms4515do
    link: {bridge: /dev/ttyACM0}
    part: MS4515DO-DS3AI002DP # yours, in full: it gives the address, output type and range
    taps: # port 1 on the tap, port 2 on free-stream static; else add sign: -1
      - {x_over_c: 0.2, mux_channel: 0}
      - {x_over_c: 0.3, mux_channel: 1}
      - {x_over_c: 0.4, mux_channel: 2}
      - {x_over_c: 0.5, mux_channel: 3}
      - {x_over_c: 0.8, mux_channel: 4}
      - {x_over_c: 0.9, mux_channel: 5}
    # pitot: {mux_channel: 6}
  valve:
    driver: gp8403
    link: {bridge: /dev/ttyACM0}
    address: 0x58
    channel: 0
