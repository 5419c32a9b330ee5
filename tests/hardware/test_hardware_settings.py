import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.devices import modbus_rig

from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.hardware.registers import RegisterFormat
from airfoil_rl.rig.hardware.settings import HardwareSettings

TCP = {"host": "127.0.0.1", "port": 5020}
TWINS = [{"x_over_c": 0.4, "mux_channel": 0}, {"x_over_c": 0.9}]


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("pi-i2c", {"rig.sensors.part": "MS4515DO"}, "full part number"),
        ("pi-i2c", {"rig.sensors.part": "MS4515DO-DS3BK030DPL"}, "low-power"),
        ("pi-i2c", {"rig.sensors.part": "MS4515DO-DS3AS002DP"}, "SPI"),
        ("pi-i2c", {"rig.sensors.part": "MS4515DO-DS3AI003DP"}, "only in the ranges"),
        ("pi-i2c", {"rig.sensors.taps": TWINS}, "two sensors would answer at address 0x28"),
        ("pi-i2c", {"rig.sensors.pitot.mux_channel": 5}, "two sensors"),
        ("pi-i2c", {"rig.valve.supply_volts": 3.3}, "at most 3.3 V"),
        (
            "pi-i2c",
            {"rig.valve.link": {"bus": 1, "bridge": "x"}},
            "exactly one of the keys bus and bridge",
        ),
        ("pi-i2c", {"rig.valve.driver": "mcp4275"}, "nearest valid name is 'mcp4725'"),
        ("waveshare-rtu", {"rig.valve.counts_per_volt": 20000}, "cannot span 0 to 5 V"),
        ("waveshare-rtu", {"rig.valve.counts_per_volt": 0.001}, "rounds to 0 V"),
        ("waveshare-rtu", {"rig.valve.link.bauds": 9600}, "nearest valid name is 'baud'"),
        ("labjack", {"limits.max_volts": 10}, "at most 5 V"),
    ],
)
def test_a_rig_that_cannot_work_is_refused(source, overrides, message):
    with pytest.raises(ConfigError, match=message):
        load_config(source, overrides)


@pytest.mark.parametrize(
    ("second_tap", "message"),
    [({"x_over_c": 0.4, "address": 2}, "twice"), ({"x_over_c": 0.9, "address": 1}, "overlaps")],
)
def test_taps_are_distinct(second_tap, message):
    taps = [{"x_over_c": 0.4, "address": 0}, second_tap]
    with pytest.raises(ConfigError, match=message):
        load_config("aoa16", {"rig": modbus_rig(TCP, {"taps": taps})})


def test_a_shared_port_has_one_baud_rate():
    rig = modbus_rig({"serial": "COM3"}, valve={"link": {"serial": "com3", "baud": 9600}})
    with pytest.raises(ConfigError, match=r"rig\.valve\.link\.baud"):
        load_config("aoa16", {"rig": rig})


def test_every_name_of_a_link_is_one_device(tmp_path):
    local = modbus_rig(TCP, valve={"link": {"host": "LocalHost", "port": 5020, "unit": 2}})
    assert HardwareSettings(**local).devices == ("127.0.0.1:5020",)
    port, alias = tmp_path / "port", tmp_path / "by-id"
    alias.symlink_to(port)
    serial = modbus_rig({"serial": str(alias)}, valve={"link": {"serial": str(port)}})
    assert HardwareSettings(**serial).devices == (str(port.resolve()),)


def test_word_order():
    assert RegisterFormat(encoding="float32").encode(2.5) == [0x4020, 0]
    assert RegisterFormat(encoding="float32", word_order="low_first").encode(2.5) == [0, 0x4020]
    assert RegisterFormat(encoding="int16").decode([0xFFFE]) == -2


@given(
    st.sampled_from(["float32", "int16", "uint16", "int32", "uint32"]),
    st.sampled_from(["high_first", "low_first"]),
    st.integers(-(2**17), 2**17),
)
def test_a_value_comes_back_or_is_refused_but_never_wraps(encoding, word_order, value):
    layout = RegisterFormat(encoding=encoding, word_order=word_order)
    try:
        assert layout.decode(layout.encode(value)) == value
    except OverflowError:
        assert abs(value) >= 2**15 or (value < 0 and encoding.startswith("u"))
