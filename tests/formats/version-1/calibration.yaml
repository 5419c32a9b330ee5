# Written by `airfoil-rl calibrate`, which keeps the versions that it replaces.
format_version: 1
simulated: true
zero:
  measured_at: '2027-01-02T13:50:33Z'
  taps: [0.4, 0.9]
  offsets_pa: [-0.033, 0.118]
  pitot_offset_pa: 0.0
valve:
  volts: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
  rising_mps: [0.0, 1.015, 6.284, 11.524, 16.761, 22.001]
  falling_mps: [0.0, 2.098, 7.335, 12.57, 17.809, 22.001]
