"""Stands in for Linux's /dev/i2c-N under the real smbus2."""

import ctypes
import os
from types import SimpleNamespace

from smbus2 import smbus2
from support.board.machine import I2C

_buses = {}


def _open(path, flags):
    bus = I2C()
    _buses[bus.socket.fileno()] = bus
    return bus.socket.fileno()


def _ioctl(fd, request, argument):
    if request == smbus2.I2C_FUNCS:
        return
    assert request == smbus2.I2C_RDWR, "an SMBus call sends a register byte first"
    assert argument.nmsgs == 1, "messages in one call are joined by repeated STARTs"
    message = argument.msgs[0]
    assert message.len, "a Raspberry Pi 5 refuses empty messages"
    if message.flags & smbus2.I2C_M_RD:
        ctypes.memmove(message.buf, _buses[fd].readfrom(message.addr, message.len), message.len)
    else:
        _buses[fd].writeto(message.addr, bytes(message))


def install(replace=setattr):
    fake_os = SimpleNamespace(**vars(os))
    fake_os.open, fake_os.close = _open, lambda fd: _buses.pop(fd).socket.close()
    replace(smbus2, "os", fake_os)
    replace(smbus2, "ioctl", _ioctl)
