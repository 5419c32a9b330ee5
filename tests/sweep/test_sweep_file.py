import pytest

from airfoil_rl import AirfoilError
from airfoil_rl.sweeps.settings import read_sweep


def jobs_of(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(text, encoding="utf-8")
    return read_sweep(tmp_path / "sweep.yaml")


def test_cases_grid_and_seeds_multiply(tmp_path):
    (tmp_path / "lab.yaml").write_text("extends: aoa16.yaml\nflow: {speed_mps: 12}")
    jobs = jobs_of(
        tmp_path,
        """
        config: aoa16.yaml
        seeds: [4, 7]
        set: {training: {episodes: 3}, loop.rest_s: 2}
        grid: {reward: {air_penalty: [0, 1e-2]}}
        evaluate: {episodes: 2, conditions: [{}, {aoa_deg: 15}]}
        cases:
          plain:
          ../lab: {config: lab.yaml, set: {training.episodes: 5}, evaluate: null}
        """,
    )
    assert [
        (job.case, job.config.reward.air_penalty, job.config.seed, job.config.training.episodes)
        for job in jobs
    ] == [
        (case, penalty, seed, episodes)
        for case, episodes in (("plain", 3), ("../lab", 5))
        for penalty in (0, 0.01)
        for seed in (4, 7)
    ]
    assert [(flow.aoa_deg, n) for flow, n in jobs[0].evaluations.items()] == [(16, 2), (15, 2)]
    assert (jobs[-1].config.flow.speed_mps, jobs[-1].config.loop.rest_s) == (12, 2)
    assert not jobs[-1].evaluations
    assert len({job.folder_name for job in jobs}) == 8
    assert jobs[-1].folder_name.startswith("lab-0.01-seed7-")


def test_a_change_in_the_config_underneath_gives_another_folder(tmp_path):
    def folder_name(lab):
        (tmp_path / "lab.yaml").write_text(lab)
        return jobs_of(tmp_path, "config: lab.yaml")[0].folder_name

    assert folder_name("flow: {aoa_deg: 15}") == folder_name("flow:\n  aoa_deg: 15.0 # same")
    assert folder_name("flow: {aoa_deg: 15}") != folder_name("flow: {aoa_deg: 14}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed: [1]", "line 2: seed: unknown key; the nearest valid name is 'seeds'"),
        ("seeds: 3", "should be a list"),
        ("seeds: [1, 1]", "1 is listed twice"),
        ("seeds: [true]", "valid integer"),
        ("set: {seed: 1}", "under `seeds`"),
        ("grid: {seed: [1, 2]}", "under `seeds`"),
        ("set: {flow.aoa_deg: 1, flow: {aoa_deg: 2}}", "given twice"),
        ("grid: {flow.aoa_deg: 15}", "should be a list"),
        ("grid: {flow.aoa_deg: []}", "at least 1"),
        ("grid: {flow.aoa_deg: [15, 15.0]}", "listed twice"),
        ("grid: {flow.aoa_deg: [15, 60]}", "flow"),
        ("grid: {flow.aoa: [15]}", "nearest valid name is 'aoa_deg'"),
        ("grid: {flow.aoa_deg: [15]}\nset: {flow.aoa_deg: 14}", "both in the grid"),
        ("cases: {a: {}, b: {set: {loop.rest_s: -1}}}", "case b: loop.rest_s"),
        ("cases: {a: {flow.aoa_deg: 3}}", "unknown key"),
        ("cases: {a: {config: nowhere.yaml}}", "case a: nowhere.yaml"),
        ("cases: {0.010: {}}", "in quotes"),
        ('cases: {"a\\e[2J": {}}', "printable"),
        ("evaluate: {conditions: [{aoa_deg: 60}]}", "cannot run at 60°"),
        ("grid: {" + ", ".join(f"k{n}: [1, 2]" for n in range(60)) + "}", "limit of 1000 runs"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AirfoilError, match=cause):
        jobs_of(tmp_path, f"config: aoa16.yaml\n{text}")
