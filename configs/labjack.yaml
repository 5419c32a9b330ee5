# REAL HARDWARE: the sensors of pc-bridge.yaml, and DAC0 of a LabJack T4 or T7 on Ethernet.
# A run arms the LabJack's watchdog in strict mode, and leaves it armed; see docs/hardware.md.
extends: pc-bridge.yaml
rig:
  calibration: ~/labjack-calibration.yaml
  valve:
    driver: labjack
    link: {host: 192.0.2.1} # a placeholder: put your LabJack's address here
    dac: 0
    watchdog_s: 1
