import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from airfoil_rl.config.loading import BUNDLED, dump_config, load_config
from airfoil_rl.config.yaml_text import dump_yaml, parse_yaml
from airfoil_rl.errors import ConfigError

HARDWARE = """\
extends: aoa16.yaml
flow: {aoa_deg: 16, speed_mps: 10, density_kg_m3: 1.225}
rig:
  kind: hardware
  calibration: none
  sensors:
    driver: modbus
    link: {host: 127.0.0.1, port: 5020, unit: 1}
    table: input
    encoding: float32
    taps: [{x_over_c: 0.4, address: 0}, {x_over_c: 0.9, address: 2}]
  valve:
    driver: modbus
    link: {host: 127.0.0.1, port: 5020, unit: 1}
    address: 0
    encoding: uint16
    counts_per_volt: 1000
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, name="lab.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / name, overrides)

    return load


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.yaml")), ids=lambda path: path.name)
def test_every_bundled_config_loads_and_survives_saving(path, load):
    config = load_config(path.name)
    assert load(dump_config(config)) == config


def test_extends_merges_and_set_wins(load):
    load("flow: {aoa_deg: 12, speed_mps: 8}\nseed: 3", name="base.yaml")
    config = load("extends: base.yaml\nflow: {aoa_deg: 14}", "seed=4", "observation.taps=[0.2]")
    assert (config.flow.aoa_deg, config.flow.speed_mps) == (14, 8)
    assert (config.seed, config.observation.taps) == (4, (0.2,))


def test_a_file_may_extend_the_bundled_one_of_its_own_name(load):
    config = load("extends: aoa16-track.yaml\nseed: 7", name="aoa16-track.yaml")
    assert (config.seed, config.reward.target_cp) == (7, -0.2)


def test_a_changed_kind_replaces_its_section(load):
    load("reward: {air_penalty: 0.02}\nrig: {taps: [0.4, 0.5, 0.9]}", name="base.yaml")
    assert load("extends: base.yaml\nreward: {kind: discrete}").reward.air_penalty == 0.02
    assert load("extends: base.yaml\nreward: {kind: continuous}").reward.air_penalty == 0.001
    hardware = load(HARDWARE.replace("aoa16.yaml", "base.yaml"))
    assert hardware.channels.taps == (0.4, 0.9)
    assert not hardware.rig.simulated


def test_the_order_of_sets_does_not_matter():
    sets = ["reward.target_cp=-0.1", "reward.kind=continuous"]
    assert load_config("aoa16", sets) == load_config("aoa16", sets[::-1])
    assert load_config("aoa16", sets).reward.target_cp == -0.1


def test_a_calibration_is_found_beside_the_file_that_names_it(load, tmp_path):
    config = load(HARDWARE.replace("calibration: none", "calibration: zero.yaml"))
    assert config.rig.calibration == tmp_path / "zero.yaml"


@pytest.mark.parametrize(
    ("typed", "value"),
    [("1e-3", 0.001), ("1E-3", 0.001), (".5", 0.5), ("010", 10), ("'0.5'", 0.5), ("+2", 2)],
)
def test_numbers_as_people_type_them(load, typed, value):
    assert load(f"reward: {{air_penalty: {typed}}}").reward.air_penalty == value
    assert load("seed: 0", f"reward.air_penalty={typed}").reward.air_penalty == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(load, encoding):
    text = "# 攻角\r\nflow:\r\n  aoa_deg: 15  # °\r\nloop:\r\n  # rate_hz: 50\r\n"
    assert load(text.encode(encoding)) == load("flow: {aoa_deg: 15}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\nflow: {aoa: 3}", ["line 2", "flow.aoa", "'aoa_deg'"]),
        ("trainig: {episodes: 3}", ["trainig", "'training'"]),
        ("reward: {kind: continous}", ["reward.kind", "'continuous'"]),
        ("reward: {target_cp: -0.1}", ["reward.target_cp", "unknown key"]),
        ("loop: {rate_hz: fast}", ["loop.rate_hz", "number", "'fast'"]),
        ("loop: {rate_hz: true}", ["loop.rate_hz", "true"]),
        ("loop: {rate_hz: -5}", ["loop.rate_hz", "10", "-5"]),
        ("flow: {speed_mps: nan}", ["flow.speed_mps", "finite"]),
        ("flow:\n  speed_mps: 10,5", ["line 2", "flow.speed_mps", "'10,5'"]),
        ("flow: {aoa_deg: 25}", ["flow", "20"]),
        ("flow: 16", ["flow", "section"]),
        ("loop: {episode_s: 1e9}", ["loop.episode_s", "1,000,000"]),
        ("observation: {taps: [0.7]}", ["observation.taps", "0.7"]),
        ("observation: {taps: [0.4, 0.4]}", ["observation.taps", "twice"]),
        ("seed: 1\nloop: {}\nseed: 2", ["line 3", "seed", "line 1"]),
        ("flow:\n\taoa_deg: 3", ["line 2", "tab"]),
        ("", ["no settings"]),
        ("extends: aoa61.yaml", ["aoa61.yaml", "'aoa16.yaml'"]),
        ("extends: lab.yaml", ["itself"]),
        ("seed: !!python/object/apply:os.getpid []", ["line 1", "tag"]),
        ("# é".encode("latin-1"), ["UTF-8"]),
        (HARDWARE.replace("  calibration: none\n", ""), ["rig.calibration", "required"]),
        (HARDWARE.replace("address: 2", "adress: 2"), ["line 11", "taps.1.adress", "'address'"]),
        pytest.param("a: " + "[" * 50_000, ["nested"], id="deep"),
        pytest.param("#" * 200_000, ["KiB"], id="large"),
        ("a: &a [*a]", ["aliases"]),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            ["aliases"],
            id="alias bomb",
        ),
    ],
)
def test_mistakes_name_the_file_and_the_cause(load, text, words):
    with pytest.raises(ConfigError) as refusal:
        load(text)
    for word in ["lab.yaml", *words]:
        assert word in str(refusal.value)


def test_a_mistake_is_blamed_on_the_file_that_made_it(load, tmp_path):
    (tmp_path / "base.yaml").write_text("flow: {speed: 3}")
    with pytest.raises(ConfigError, match=r"base\.yaml, line 1: flow\.speed"):
        load("extends: base.yaml\nflow: {aoa_deg: 3}")


def test_a_cycle_of_extends_is_refused(load, tmp_path):
    (tmp_path / "other.yaml").write_text("extends: lab.yaml")
    with pytest.raises(ConfigError, match=r"cycle: lab\.yaml -> other\.yaml -> lab\.yaml"):
        load("extends: other.yaml")


@pytest.mark.parametrize(
    ("sets", "words"),
    [(["seed"], "KEY=VALUE"), (["seed=1", "seed=2"], "twice"), (["flow.aoa=1"], "--set: flow.aoa")],
)
def test_bad_sets_are_refused(sets, words):
    with pytest.raises(ConfigError, match=words):
        load_config("aoa16.yaml", sets)


NUMBER_LIKE = st.text("0123456789eE.-+−xb_:", max_size=5)
PLAIN_DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text() | NUMBER_LIKE,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(PLAIN_DATA)
def test_what_we_write_reads_back_the_same_here_and_in_plain_yaml(data):
    assert parse_yaml(dump_yaml(data), "text").data == data == yaml.safe_load(dump_yaml(data))


@given(st.text("ab01:-,[]{}&*!<?'\"\n #", max_size=30))
def test_any_text_gives_a_config_or_a_clear_refusal(text):
    try:
        load_config("aoa16.yaml", [f"flow={text}"])
    except ConfigError as error:
        assert "--set" in str(error)
