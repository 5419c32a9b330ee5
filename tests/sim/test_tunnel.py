"""The open-loop table of docs/simulator.md, row by row, then the rest of the physics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.sim.rig import SimRig, valve_curve
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.rig.sim.tunnel import Tunnel
from airfoil_rl.task.flow import Flow, Wing

DEFAULT = SimSettings()
QUIET = DEFAULT.without_noise()
TICKS = 1200
SETTLING_TICKS = 200

seeds = pytest.mark.parametrize("seed", range(5))


def all_taps(volts, seed=0, rig=DEFAULT, rate_hz=100, **condition):
    """Cp, ticks × taps, each row read just before that tick's command."""
    flow = Flow(**condition)
    sim = SimRig(rig, Wing(), flow, rate_hz, seed)
    rows = []
    for command in volts:
        rows.append(sim.read().values[:-1])
        sim.write([command])
    return np.array(rows) / flow.q_pa


def rear(volts, seed=0, rig=DEFAULT, **condition):
    return all_taps(volts, seed, rig, **condition)[:, -1]


def settled(volts, seed=0, rig=DEFAULT, **condition):
    return rear(volts, seed, rig, **condition)[SETTLING_TICKS:]


def steady(volts, ticks=TICKS):
    return np.full(ticks, volts)


def eased_to(volts):
    """A step would pulse the flow past its rising curve, where hysteresis would keep it."""
    return [*np.linspace(0, volts, 300), *steady(volts)]


def square(frequency_hz, duty=0.5, low=0):
    return np.where(np.arange(TICKS) * frequency_hz % 100 < 100 * duty, 5, low)


def pulses(on_ticks, period_ticks):
    return np.where(np.arange(TICKS) % period_ticks < on_ticks, 5, 0)


def peak_hz(cp):
    frequencies, power = welch(cp, fs=100, nperseg=50)
    assert power.max() > 4 * np.median(power)
    return frequencies[power.argmax()]


def ticks_until(condition):
    return np.flatnonzero(condition)[0]


def sweep_loop_volts(rig, seed=0):
    """How much more command Cp = −0.28 takes on a slow rising sweep than on a falling one."""
    up = np.linspace(0, 5, 3000)
    attached = rear([*up, *up[::-1]], seed, rig) > -0.28
    return (attached[3000:].mean() - attached[:3000].mean()) * 5


@seeds
class TestOpenLoopTable:
    def test_unblown_flow_is_stalled(self, seed):
        assert settled(steady(0), seed).mean() == pytest.approx(-0.50, abs=0.01)

    def test_stalled_flow_sheds_vortices(self, seed):
        cp = settled(steady(0), seed)
        assert 0.021 < cp.std() < 0.05
        assert peak_hz(cp) == pytest.approx(33, abs=3)

    def test_full_blowing_attaches(self, seed):
        assert settled(steady(5), seed).mean() == pytest.approx(-0.05, abs=0.015)

    def test_steady_blowing_fluctuates(self, seed):
        assert settled(steady(5), seed).std() > 0.0055
        halfway = settled(steady(4.53), seed)
        assert halfway.mean() == pytest.approx(-0.20, abs=0.03)
        assert halfway.std() > 0.03

    def test_flow_separates_within_a_second_of_rest(self, seed):
        cp = rear([*steady(5, 200), *steady(0, 110)], seed)
        assert cp[300:].mean() == pytest.approx(-0.50, abs=0.03)

    @pytest.mark.parametrize("noise_volts", [0, 0.5])
    def test_half_command_stays_separated(self, seed, noise_volts):
        volts = np.random.default_rng(seed).normal(2.5, noise_volts, TICKS)
        assert settled(volts, seed).mean() < -0.45

    def test_25_hz_attaches_fully(self, seed):
        assert (settled(square(25), seed) > -0.10).mean() > 0.99

    @pytest.mark.parametrize("volts", [square(6.5, duty=0.48), square(6.5, low=2)])
    def test_6_5_hz_holds_the_flow(self, seed, volts):
        assert (settled(volts, seed) > -0.30).mean() > 0.99

    def test_2_hz_lets_it_go(self, seed):
        assert (settled(square(2), seed) > -0.30).mean() < 0.75

    def test_rare_pulses_do_not_hold_it(self, seed):
        assert (settled(pulses(1, 20), seed) > -0.30).mean() < 0.1

    def test_steps_have_dead_time_and_separating_is_slower(self, seed):
        ticks_to_halfway = []
        for before, after in ((0, 5), (5, 0)):
            stepped = rear([*steady(before, 200), *steady(after, 100)], seed)[200:]
            change = abs(stepped - rear(steady(before, 300), seed)[200:])
            assert 2 <= ticks_until(change > 0.01) <= 3
            ticks_to_halfway.append(ticks_until(change > 0.22))
        reattaching, separating = ticks_to_halfway
        assert separating > 2 * reattaching

    def test_a_slow_sweep_shows_hysteresis(self, seed):
        assert sweep_loop_volts(DEFAULT, seed) > 0.2

    def test_only_pulsing_attaches_at_17_deg(self, seed):
        assert settled(steady(5), seed, aoa_deg=17).mean() < -0.25
        assert settled(square(25), seed, aoa_deg=17).mean() > -0.10

    def test_8_deg_is_attached_unblown(self, seed):
        assert settled(steady(0), seed, aoa_deg=8).min() > -0.05


def test_hysteresis_is_settable():
    def loop_volts(valve_volts, stall_deg):
        rig = SimSettings(
            valve={"hysteresis_volts": valve_volts}, stall={"hysteresis_deg": stall_deg}
        )
        return sweep_loop_volts(rig.without_noise())

    from_lags = loop_volts(0, 0)
    assert from_lags < 0.06
    assert loop_volts(0.5, 0) - from_lags == pytest.approx(0.5, abs=0.02)
    # Near reattachment, one volt raises the stall angle by about 1.4°.
    assert loop_volts(0, 0.7) - from_lags == pytest.approx(0.5, abs=0.03)


def test_hysteresis_outlasts_any_lag():
    from_below = rear(eased_to(4.3), rig=QUIET)[-1]
    from_above = rear([*steady(5, 100), *steady(4.3)], rig=QUIET)[-1]
    assert from_above > from_below + 0.2


def test_pressure_along_the_chord():
    attached = all_taps(steady(5, 200), rig=QUIET, aoa_deg=15)[-1]
    assert attached == pytest.approx([-1.70, -1.19, -0.87, -0.61, -0.13, -0.05], abs=0.005)
    stalled = all_taps([0], rig=QUIET)[0]
    assert stalled == pytest.approx(np.linspace(-0.7, -0.5, 8)[[0, 1, 2, 3, 6, 7]], abs=0.01)


def test_taps_may_be_anywhere_in_any_order():
    rig = SimSettings(taps=(0.8, 0.65, 0.5)).without_noise()
    aft, middle, fore = all_taps([0], rig=rig, aoa_deg=8)[0]
    assert fore < aft
    assert middle == pytest.approx((fore + aft) / 2)


def test_changes_travel_downstream():
    cp = all_taps(steady(5, 100), rig=QUIET, rate_hz=1000)
    arrival_ms = [ticks_until(abs(tap - tap[0]) > 0.1 * abs(tap[-1] - tap[0])) for tap in cp.T]
    assert np.diff(arrival_ms) == pytest.approx([2, 2, 2, 6, 2], abs=1)


def test_time_scales_with_speed():
    assert peak_hz(settled(steady(0), speed_mps=5)) == pytest.approx(33 / 2, abs=2)

    def half_life_ticks(speed_mps):
        cp = rear([*steady(5, 200), *steady(0, 100)], rig=QUIET, speed_mps=speed_mps)[200:]
        return ticks_until(cp < -0.4) - ticks_until(cp < -0.3)

    assert half_life_ticks(5) == pytest.approx(2 * half_life_ticks(10), abs=2)


def test_authority_follows_the_ratio_of_jet_to_wind():
    rig = SimSettings(valve={"full_jet_mps": 22 * 1.5}).without_noise()
    partly_attached = rear(eased_to(4.6), rig=QUIET)[-1]
    assert rear(eased_to(4.6), rig=rig, speed_mps=15)[-1] == pytest.approx(
        partly_attached, abs=1e-3
    )
    assert rear(eased_to(4.6), rig=QUIET, speed_mps=15)[-1] < partly_attached - 0.2


def test_the_response_peaks_near_the_best_frequency():
    def mean_cp(frequency_hz):
        volts = 2.8 + 1.2 * np.sin(2 * np.pi * frequency_hz * np.arange(1500) / 1000)
        return rear(volts, rig=QUIET, rate_hz=1000)[500:].mean()

    assert mean_cp(25) > max(mean_cp(8), mean_cp(60)) + 0.1


@pytest.mark.parametrize("repeats", [2, 10, 25])
def test_flow_and_its_noise_do_not_depend_on_the_loop_rate(repeats):
    rig = SimSettings(sensors={"noise_pa": 0, "resolution_pa": 0})
    volts = np.random.default_rng(0).uniform(0, 5, 200)
    fast = all_taps(np.repeat(volts, repeats), rig=rig, rate_hz=100 * repeats)
    np.testing.assert_allclose(fast[::repeats], all_taps(volts, rig=rig), atol=1e-6)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.floats(0, 0.1), max_size=30))
def test_time_may_be_cut_anywhere(cuts_s):
    whole, cut = (Tunnel(QUIET, Wing(), Flow(), 0) for _ in range(2))
    whole.advance([4.8], 0.1)
    for dt_s in np.diff([0, *sorted(cuts_s), 0.1]):
        cut.advance([4.8], dt_s)
    np.testing.assert_allclose(cut.read_pa(), whole.read_pa(), atol=1e-3)


def test_commands_shorter_than_a_step_are_averaged():
    tunnel = Tunnel(QUIET, Wing(), Flow(), 0)
    for volts in [5, 0, 0, 0] * 100:
        tunnel.advance([volts], 0.00025)
    assert tunnel.sections[0].jet_mps == pytest.approx(22 / 4)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.floats(0, 20), st.floats(5, 20), st.lists(st.floats(0, 10), min_size=20, max_size=50))
def test_every_covered_condition_gives_sane_pressures(aoa_deg, speed_mps, volts):
    cp = all_taps(volts, aoa_deg=aoa_deg, speed_mps=speed_mps)
    assert ((cp > -2.3) & (cp < 0.15)).all()


def test_seeds_repeat_and_commands_matter():
    volts = square(6.5)[:300]
    np.testing.assert_array_equal(all_taps(volts, 1), all_taps(volts, 1))
    assert abs(all_taps(volts, 1) - all_taps(volts, 2)).max() > 0.05
    assert abs(rear(volts, 1) - rear(5 - volts, 1)).mean() > 0.05
    np.testing.assert_array_equal(all_taps(volts, 1, QUIET), all_taps(volts, 2, QUIET))


@pytest.mark.parametrize("aoa_deg", [8, 13.5, 16])
def test_it_starts_settled(aoa_deg):
    assert np.ptp(all_taps(steady(0, 100), rig=QUIET, aoa_deg=aoa_deg), axis=0).max() < 1e-9


@pytest.mark.parametrize("flow", [Flow(aoa_deg=8, speed_mps=5), Flow(aoa_deg=20, speed_mps=20)])
def test_a_new_condition_settles_as_if_started_there(flow):
    moved = Tunnel(QUIET, Wing(), Flow(), 0)
    moved.set_flow(flow)
    assert np.isfinite(moved.read_pa()).all()
    moved.advance([0], 2)
    assert moved.read_pa() == pytest.approx(Tunnel(QUIET, Wing(), flow, 0).read_pa(), abs=0.01)
    assert moved.pitot_pa() == flow.q_pa


def test_with_the_wind_off_sensors_show_their_zero_noise_and_counts():
    tunnel = Tunnel(SimSettings(sensors={"offset_pa": 5}), Wing(), Flow(), 0)
    tunnel.wind_on = False
    readings = np.array([[*tunnel.read_pa(), tunnel.pitot_pa()] for _ in range(2000)])
    assert 1 < abs(readings.mean(axis=0)).max() < 5
    assert readings.std(axis=0) == pytest.approx(0.122, rel=0.06)
    np.testing.assert_allclose(readings / 0.076, np.round(readings / 0.076))


def test_the_zero_drifts():
    rig = SimSettings(sensors={"drift_pa": 3, "drift_s": 2, "noise_pa": 0})
    tunnel = Tunnel(rig, Wing(), Flow(), 0)
    tunnel.wind_on = False
    cold = tunnel.read_pa()
    tunnel.advance([0], 2)
    assert abs(tunnel.read_pa() - cold) == pytest.approx(3 * (1 - np.exp(-1)), abs=0.08)


def test_the_command_latches_until_shut():
    rig = SimRig(DEFAULT, Wing(), Flow(), 100, 0)
    rig.write([5])
    rig.skip(100)
    assert rig.tunnel.sections[0].jet_mps == pytest.approx(22)
    rig.make_safe()
    rig.skip(100)
    assert rig.tunnel.sections[0].jet_mps == pytest.approx(0)


@pytest.mark.parametrize(("max_volts", "top_mps"), [(2.9, 11), (5, 22), (10, 22)])
def test_the_valve_curve_is_what_a_sweep_of_the_tunnel_gives(max_volts, top_mps):
    curve = valve_curve(DEFAULT, max_volts)
    tunnel = Tunnel(DEFAULT, Wing(), Flow(), 0)
    swept = []
    for volts in curve.volts + curve.volts[::-1]:
        tunnel.advance([volts], 0.1)
        swept.append(tunnel.sections[0].jet_mps)
    assert swept == pytest.approx(curve.rising_mps + curve.falling_mps[::-1], abs=1e-6)
    assert (swept[0], max(swept)) == pytest.approx((0, top_mps))


@seeds
def test_feedback_on_33_hz_pulses_holds_a_level_that_steady_blowing_cannot(seed):
    carrier_volts = (4.4, 3.1, 0.1)
    # Newest first: four errors at 0.9c, four at 0.4c, three commands. Fitted on other seeds.
    gains = [-12, 16, -6, 0, 3.3, 16.5, -21.5, 5, 0.56, 0.12, 0.28]
    targets = np.array([-0.821, -0.20])
    sim = SimRig(SimSettings(taps=(0.4, 0.9)), Wing(), Flow(), 100, seed + 1)
    errors, commands = [np.zeros(2)] * 3, [0.0] * 3
    for tick in range(500):
        errors.append(sim.read().values[:-1] / Flow().q_pa - targets)
        front, back = np.transpose(errors[:-5:-1])
        feedback = np.dot(gains, [*back, *front, *commands[:-4:-1]])
        volts = np.clip(carrier_volts[tick % 3] + feedback, 0, 5)
        commands.append(volts - 2.5)
        sim.write([volts])
    assert np.percentile(np.abs(errors)[53:, 1], 95) < 0.04
    assert np.percentile(abs(settled(steady(4.53), seed + 1) + 0.20), 95) > 0.06


@pytest.mark.parametrize(
    ("name", "on_ticks", "period_ticks"),
    [
        ("aoa16", 1, 5),
        ("rig-dead-band", 1, 5),
        ("rig-long-tubes", 2, 11),
        ("rig-other-frequency", 3, 15),
        ("rig-weak-jet", 2, 6),
        ("rig-noisy", 1, 5),
        ("rig-drifting", 1, 5),
        ("rig-mixed-a", 3, 14),
        ("rig-mixed-b", 1, 3),
    ],
)
def test_each_bundled_rig_is_stalled_and_admits_a_good_policy(name, on_ticks, period_ticks):
    rig = load_config(f"{name}.yaml").rig
    assert (rig == DEFAULT) == (name == "aoa16")
    for seed in range(3):
        assert settled(steady(0), seed, rig).max() < -0.30
        assert (settled(pulses(on_ticks, period_ticks), seed, rig) > -0.30).mean() >= 0.95


def test_the_default_rig_needs_a_fifth_of_the_command():
    for on_ticks, period_ticks in ((1, 6), (2, 12), (3, 16), (4, 21)):
        assert (settled(pulses(on_ticks, period_ticks)) > -0.30).mean() < 0.95


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("flow.aoa_deg=21", "covers 0–20°"),
        ("flow.aoa_deg=-1", "covers 0–20°"),
        ("flow.speed_mps=4", "5–20 m/s"),
        ("flow.speed_mps=21", "5–20 m/s"),
        ("rig.valve.dead_band_volts=4.9", "below full_volts"),
        ("rig.taps=[0.4, 0.9, 0.4]", "twice"),
        ("rig.surface.cp_stalled=[-0.5]", "one per station"),
        ("rig.surface.stations=[0.5, 0.2]", "must rise"),
    ],
)
def test_impossible_settings_are_refused(override, message):
    with pytest.raises(ConfigError, match=message):
        load_config("aoa16.yaml", [override])
