"""With this folder on PYTHONPATH, every Python process finds the modelled I2C bus."""

from support.board import i2c_dev

i2c_dev.install()
