from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from support.bringup import most_volts, unhurried
from support.command import airfoil_rl
from support.emulation import emulated_rig

from airfoil_rl.bringup.check import check
from airfoil_rl.bringup.wind import unsteadiness, wind_sign
from airfoil_rl.bringup.zero import calibrate_zero
from airfoil_rl.config.loading import load_config
from airfoil_rl.config.yaml_text import dump_yaml, read_yaml
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.rig.calibration import calibration_for, read_calibration, wiring_digest
from airfoil_rl.rig.sim.tunnel import Tunnel
from airfoil_rl.settings import Config

CURVE = "valve: {volts: [0, 5], rising_mps: [0, 22], falling_mps: [0, 22]} # by hand\n"
OFFSETS_PA = np.array([20, -15, 8, -19, 3, 12])


def test_a_zero_is_refused_in_wind_then_stored_and_subtracted(tmp_path, miswire):
    miswire(lambda pa, _: pa + OFFSETS_PA)
    with emulated_rig(tmp_path, "tcp", pitot=True) as rig:
        config = unhurried(rig, {"rig.calibration": "zero.yaml"})
        with pytest.raises(RigError, match="wind seems to be on"):
            calibrate_zero(config, duration_s=0.6)
        assert not Path("zero.yaml").exists()

        rig.command("wind off")
        calibrate_zero(config, duration_s=0.6)
        written = read_yaml(Path("zero.yaml")).data
        assert written["format_version"] == 1 and "signal_offsets" not in written["zero"]
        assert calibration_for(config).zero.offsets_pa == pytest.approx(OFFSETS_PA, abs=0.5)
        tared = check(config, soak_s=0.6, wind_on=False)
        assert [each.mean for each in tared.channels] == pytest.approx([0] * 7, abs=0.3)
        assert most_volts(rig) == 0


def test_a_new_zero_reports_drift_and_loses_nothing(miswire):
    path = Path("rig.yaml")
    path.write_text(f"simulated: true\n{CURVE}")
    versions = [path.read_bytes()]
    assert all(each.drift is None for each in calibrate_zero("aoa16", path).offsets)
    versions.append(path.read_bytes())
    miswire(lambda pa, _: pa + np.array([3, 0, 0, 0, 0, -2]))
    result = calibrate_zero("aoa16", path)
    assert [each.drift for each in result.offsets] == pytest.approx(
        [3, 0, 0, 0, 0, -2, 0], abs=0.05
    )
    assert read_calibration(path).valve.rising_mps == (0, 22)
    assert [each.read_bytes() for each in sorted(Path("rig-history").iterdir())] == versions


@pytest.mark.parametrize("content", [CURVE, "flow: {aoa_deg: 16}\n", "zero: [\n"])
def test_a_real_or_foreign_file_is_not_touched_by_a_rehearsal(content):
    Path("rig.yaml").write_text(content)
    done = airfoil_rl("calibrate", "zero", "-c", "aoa16", "--out", "rig.yaml", ok=False)
    assert "rig.yaml" in done.stderr
    assert Path("rig.yaml").read_text() == content
    assert not Path("runs").exists()


def test_offsets_that_look_like_wind_can_be_vouched_for_once(miswire):
    miswire(lambda pa, _: pa - 145)
    with pytest.raises(RigError, match="--wind-is-off"):
        calibrate_zero("aoa16", "rig.yaml")
    calibrate_zero("aoa16", "rig.yaml", wind_is_off=True)
    assert calibrate_zero("aoa16", "rig.yaml").zero.offsets_pa == pytest.approx([-145] * 6, abs=0.5)


def readings(config, seed, wind_on):
    tunnel = Tunnel(config.rig, config.wing, config.flow, seed)
    tunnel.wind_on = wind_on
    return np.array(
        [tunnel.advance([0], 0.01) or [*tunnel.read_pa(), tunnel.lift_n()] for _ in range(500)]
    )


@pytest.mark.parametrize("taps", [[0.4, 0.9], [0.2, 0.3, 0.4, 0.5, 0.8, 0.9]])
@pytest.mark.parametrize("aoa_deg", [12, 16, 20])
@pytest.mark.parametrize("noise_pa", [0.12, 1.0])
def test_wind_is_told_from_offsets_and_noise(taps, aoa_deg, noise_pa):
    sensors = {"noise_pa": noise_pa, "offset_pa": 20}
    config = load_config(
        Config(), {"rig.taps": taps, "flow.aoa_deg": aoa_deg, "rig.sensors": sensors}
    )
    for seed in range(2):
        still = readings(config, seed, wind_on=False)
        assert not wind_sign(still, config, zeroed=False)
        assert not unsteadiness(still, config)
        assert wind_sign(readings(config, seed, wind_on=True) - still.mean(axis=0), config)


def test_a_fan_that_is_running_down_shows():
    config = Config()
    fading = readings(config, 0, wind_on=False) - np.linspace(4, 0, 500)[:, None]
    assert "moved by" in unsteadiness(fading, config)


def stored(config, age_s=0, curve="", **changes):
    zero = {
        "measured_at": (datetime.now(UTC) - timedelta(seconds=age_s)).isoformat(),
        "taps": list(config.channels.taps),
        "offsets_pa": [1] * 6,
        "wiring": wiring_digest(config),
    }
    config.rig.calibration.write_text(dump_yaml({"zero": zero | changes}) + curve)


@pytest.fixture
def hardware():
    return load_config("pi-i2c", {"rig.calibration": "rig.yaml"})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"age_s": 7300}, "122 minutes old"),
        ({"age_s": -600}, "ahead of this computer's clock"),
        ({"offsets_pa": [1, 2]}, "zero.offsets_pa: needs 6 values"),
        ({"measured_at": "2027-01-02 10:00"}, "timezone"),
        ({"curve": "simulated: true"}, "from a simulated tunnel"),
        ({"curve": "format_version: 3"}, "format_version"),
        ({"curve": CURVE.replace("[0, 5]", "[0, 4]")}, "ends at 4 V"),
        ({"curve": CURVE.replace("[0, 5]", "[5, 0]")}, "must start at 0"),
        ({"curve": CURVE.replace("[0, 22]", "[0]", 1)}, "one per command"),
    ],
)
def test_a_run_refuses_a_calibration_that_would_mislead(hardware, changes, words):
    stored(hardware, **changes)
    with pytest.raises(ConfigError, match=words):
        calibration_for(hardware)


def test_a_zero_outlives_a_new_link_but_not_a_flipped_sign(hardware):
    stored(hardware)
    assert calibration_for(load_config(hardware, {"rig.sensors.link.bus": 3})).zero
    taps = hardware.model_dump(mode="json")["rig"]["sensors"]["taps"]
    taps[0]["sign"] = -1
    with pytest.raises(ConfigError, match="before a sign"):
        calibration_for(load_config(hardware, {"rig.sensors.taps": taps}))
