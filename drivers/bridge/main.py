"""airfoil-rl's USB to I2C bridge: MicroPython firmware for a Raspberry Pi Pico.

It carries out the I2C transfers that the computer sends, and keeps every DAC at 0 V from boot
and whenever 100 ms pass without a command. README.md beside this file has the frame format.
"""

import select
import sys
import time
from binascii import crc32

import machine
import micropython

SDA_PIN, SCL_PIN = 4, 5
REPL_PIN = 22  # Ground it while plugging in to get a prompt instead of the bridge.

SHUT_AFTER_MS = 100
FRAME_GAP_MS = 5
REBOOT_AFTER_MS = 500
I2C_TIMEOUT_US = 2000
HALF_CLOCK_US = 5

REQUEST_SYNC, REPLY_SYNC = b"\xa5\x5a", b"\xa5\x5b"
HEADER_SIZE, CRC_SIZE, MAX_PAYLOAD = 5, 4, 255
READ = 0x80
DONE, FAILED = b"\x00", b"\x01"

# By address, the writes that set 0 V: both channels of a GP8403, or an MCP4725.
ZERO_VOLTS = dict.fromkeys(range(88, 96), (b"\x02\x00\x00", b"\x04\x00\x00"))
ZERO_VOLTS.update(dict.fromkeys(range(96, 104), (b"\x00\x00",)))


def checksum(body: bytes) -> bytes:
    return crc32(body).to_bytes(CRC_SIZE, "little")


class Bus:
    """I2C that frees itself. A chip cut off in mid-byte holds SDA low until it is clocked on."""

    def __init__(self) -> None:
        self.sda, self.scl = machine.Pin(SDA_PIN), machine.Pin(SCL_PIN)
        self.free()

    def free(self) -> None:
        """Nine clocks and a STOP, by hand; then the pins go back to the I2C block."""
        sda, scl = self.sda, self.scl
        for pin in (sda, scl):
            pin.init(machine.Pin.OPEN_DRAIN, machine.Pin.PULL_UP, value=1)
        for pin, level in [(scl, 0), (scl, 1)] * 9 + [(scl, 0), (sda, 0), (scl, 1), (sda, 1)]:
            pin.value(level)
            time.sleep_us(HALF_CLOCK_US)
        self.i2c = machine.I2C(0, sda=sda, scl=scl, freq=400_000, timeout=I2C_TIMEOUT_US)

    def is_ready(self) -> bool:
        """Asked before every transfer, since a low SDA can also pass for an acknowledgement."""
        if not self.sda.value():
            self.free()
        return bool(self.sda.value())

    def read(self, address: int, size: int) -> bytes:
        try:
            if self.is_ready():
                return DONE + self.i2c.readfrom(address, size)
        except OSError:
            pass
        return FAILED + bytes(size)

    def write(self, address: int, data: bytes) -> bool:
        """It may be 0 V, so one during which the bus got stuck is tried again."""
        return self.write_once(address, data) or (
            not self.sda.value() and self.write_once(address, data)
        )

    def write_once(self, address: int, data: bytes) -> bool:
        try:
            return self.is_ready() and self.i2c.writeto(address, data) == len(data)
        except OSError:
            return False


class Bridge:
    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.readable = select.poll()
        self.readable.register(sys.stdin, select.POLLIN)
        self.writable = select.poll()
        self.writable.register(sys.stdout, select.POLLOUT)
        self.received = b""
        self.shut()

    def shut(self) -> None:
        """Tries every address, since a DAC may have been powered after the Pico."""
        for address, commands in ZERO_VOLTS.items():
            for command in commands:
                if not self.bus.write(address, command):
                    break
        self.commanded_ms = time.ticks_ms()

    def step(self) -> None:
        """Take in at most one frame's worth of bytes, so that noise cannot hold off `shut`."""
        left_ms = SHUT_AFTER_MS - time.ticks_diff(time.ticks_ms(), self.commanded_ms)
        if left_ms <= 0:
            self.shut()
        elif self.readable.poll(FRAME_GAP_MS if self.received else left_ms):
            # A read of more bytes than have arrived would block.
            for _ in range(self.wanted() - len(self.received)):
                self.received += sys.stdin.buffer.read(1)
                if not self.readable.poll(0):
                    break
            self.take_frames(more_may_come=True)
        else:
            self.take_frames(more_may_come=False)

    def wanted(self) -> int:
        if len(self.received) < HEADER_SIZE:
            return HEADER_SIZE
        return HEADER_SIZE + self.received[HEADER_SIZE - 1] + CRC_SIZE

    def take_frames(self, more_may_come: bool) -> None:
        while self.received:
            size = self.wanted()
            frame = self.received[:size]
            if REQUEST_SYNC.startswith(frame[:2]):
                if len(frame) < size and more_may_come:
                    return
                if len(frame) == size and frame[-CRC_SIZE:] == checksum(frame[2:-CRC_SIZE]):
                    self.received = self.received[size:]
                    self.reply(frame[2:4], self.carry_out(frame[HEADER_SIZE:-CRC_SIZE]))
                    continue
            self.received = self.received[1:]

    def carry_out(self, transfers: bytes) -> bytes:
        results = b""
        at = 0
        while at + 2 <= len(transfers):
            address, size = transfers[at], transfers[at + 1]
            at += 2
            if address & READ:
                results += self.bus.read(address - READ, size)
            else:
                done = self.bus.write(address, transfers[at : at + size])
                if done and address in ZERO_VOLTS:
                    self.commanded_ms = time.ticks_ms()
                results += DONE if done else FAILED
                at += size
        return results[:MAX_PAYLOAD]

    def reply(self, sequence: bytes, payload: bytes) -> None:
        # Writing to a computer that has stopped reading would stall for half a second.
        if self.writable.poll(0):
            body = sequence + bytes([len(payload)]) + payload
            sys.stdout.buffer.write(REPLY_SYNC + body + checksum(body))


def main() -> None:
    bridge = Bridge(Bus())
    if not machine.Pin(REPL_PIN, machine.Pin.IN, machine.Pin.PULL_UP).value():
        return
    micropython.kbd_intr(-1)  # Otherwise the byte 0x03 is Ctrl-C.
    watchdog = machine.WDT(timeout=REBOOT_AFTER_MS)
    try:
        while True:
            watchdog.feed()
            bridge.step()
    finally:
        bridge.shut()


if __name__ == "__main__":
    main()
