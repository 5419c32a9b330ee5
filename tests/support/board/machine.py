"""Stands in for a Pico's `machine` module. Its I2C reaches modelled chips over loopback."""

import os
import socket
import sys
import time

TICKS_PERIOD_MS = 1024


class I2C:
    def __init__(self, *_, **__):
        self.socket = socket.socket()
        port = int(os.getenv("MODELLED_BUS_PORT"))
        self.socket.connect(socket.getaddrinfo("127.0.0.1", port)[0][-1])

    def readfrom(self, address, size):
        return self._transfer(bytes([address, size]))

    def writeto(self, address, data):
        self._transfer(bytes([address, 0]) + data)
        return len(data)

    def _transfer(self, request):
        self.socket.send(request)
        reply = self.socket.recv(256)
        if reply[:1] != b"\x00":
            raise OSError(reply[0] if reply else 5, "transfer failed")
        return reply[1:]


class Pin:
    IN = PULL_UP = 0

    def __init__(self, number, *_):
        self.number = number

    def value(self):
        return os.getenv("GROUNDED_PIN") != str(self.number)


class WDT:
    def __init__(self, timeout):
        assert timeout <= 8388

    def feed(self):
        pass


class WrappingTime:
    """A Pico's tick counter wraps after twelve days; this one does every second."""

    def ticks_ms(self):
        return time.ticks_ms() % TICKS_PERIOD_MS

    def ticks_diff(self, new, old):
        half = TICKS_PERIOD_MS // 2
        return (new - old + half) % TICKS_PERIOD_MS - half


if sys.implementation.name == "micropython":
    sys.modules["time"] = WrappingTime()
