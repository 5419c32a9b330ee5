import errno
import re

import pytest
from support.devices import opened, read_fresh

from airfoil_rl.errors import DeviceError, RigError
from airfoil_rl.rig.hardware import linux_bus


def sent_by(emulator, call):
    emulator.server.transfers.clear()
    call()
    return emulator.server.transfers


def test_a_channel_is_selected_then_read_with_no_register_byte(emulate):
    emulator = emulate("i2c", source="pi-i2c")
    with opened(emulator) as rig:
        sent = sent_by(emulator, lambda: read_fresh(rig))
    assert sent[:4] == [(0x70, b"\x01"), (0x28, 4), (0x28, 4), (0x70, b"\x02")]
    assert len(sent) == 18


@pytest.mark.parametrize(("volts", "data"), [(0, "0000"), (2.5, "0800"), (5, "0fff")])
def test_mcp4725_fast_write_never_reaches_the_power_down_bits(emulate, volts, data):
    emulator = emulate("i2c", source="pi-i2c")
    with opened(emulator) as rig:
        assert sent_by(emulator, lambda: rig.write([volts])) == [(0x60, bytes.fromhex(data))]


def test_gp8403_gets_its_range_with_every_command(emulate):
    valve = {"driver": "gp8403", "link": {"bus": 1}, "channel": 1}
    emulator = emulate("i2c", {"rig.valve": valve}, source="pi-i2c")
    with opened(emulator) as rig:
        emulator.buses[0].chips[0x58, None].range_volts = 10
        sent = sent_by(emulator, lambda: rig.write([5]))
        assert (sent, emulator.tunnel.volts) == ([(0x58, b"\x01\x00"), (0x58, b"\x04\xf0\xff")], 5)
        with pytest.raises(RigError, match="Only an MCP4725"):
            rig.store_safe_power_on()


def test_an_unsafe_power_on_value_is_found_and_fixed_once(emulate):
    emulator = emulate("i2c")
    dac = emulator.buses[0].chips[0x60, None]
    with opened(emulator) as rig:
        assert "powers up at 2.50 V" in str(rig.inspect())
        rig.store_safe_power_on()
        rig.store_safe_power_on()
        assert "powers up" not in str(rig.inspect())
    dac.power_up()
    assert (emulator.tunnel.volts, dac.eeprom_writes) == (0, 1)


def test_one_missing_sensor_spoils_only_its_own_tap(emulate):
    emulator = emulate("i2c")
    with opened(emulator) as rig:
        del emulator.buses[0].chips[0x28, 2]
        reading = read_fresh(rig)
    assert (reading.values < 0).tolist() == [True, True, False, True, True, True]
    assert reading.problem.endswith("x/c 0.4 (address 0x28, mux channel 2) does not answer")


def test_a_hung_bus_costs_one_timeout_not_one_per_transfer(emulate, monkeypatch):
    def hang(*_):
        raise OSError(errno.ETIMEDOUT, "timed out")

    emulator = emulate("i2c")
    with opened(emulator) as rig:
        monkeypatch.setattr(emulator.buses[0], "writeto", hang)
        emulator.server.transfers.clear()
        with pytest.raises(DeviceError, match="hung"):
            rig.read()
    assert len(emulator.server.transfers) == 1


@pytest.mark.parametrize(
    ("clock_hz", "severity", "words"),
    [(100_000, "warning", "7.1 ms.*i2c_arm_baudrate=400000"), (400_000, "note", "1.8 ms")],
)
def test_wire_time_follows_the_clock(emulate, monkeypatch, tmp_path, clock_hz, severity, words):
    emulator = emulate("i2c")
    node = tmp_path / f"i2c-{emulator.config.rig.valve.link.bus}/of_node"
    node.mkdir(parents=True)
    (node / "clock-frequency").write_bytes(clock_hz.to_bytes(4))
    monkeypatch.setattr(linux_bus, "ADAPTERS_FOLDER", tmp_path)
    with opened(emulator) as rig:
        budget = rig.inspect()[0]
    assert budget.severity == severity
    assert re.search(words, budget.text)
