# REAL HARDWARE: the sensors of pi-i2c.yaml, and a Waveshare Modbus RTU Analog Output 8CH (B).
# Only the (B) model gives volts. Set it to 115200 baud first; docs/hardware.md says how.
extends: pi-i2c.yaml
rig:
  calibration: ~/waveshare-rtu-calibration.yaml
  valve:
    driver: modbus
    link: {serial: /dev/ttyUSB0, baud: 115200, unit: 1}
    address: 0 # output 1
    encoding: uint16
    counts_per_volt: 1000
