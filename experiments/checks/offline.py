"""What logged data is good for: offline learning, Gymnasium, the ONNX export, replay's speed.

python experiments/checks/offline.py learn [--seeds 10] [--keep FOLDER] [--set KEY=VALUE]...
python experiments/checks/offline.py gym | export | rescore
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import onnxruntime

import airfoil_rl
from airfoil_rl.cli.output import in_words
from airfoil_rl.gym import AirfoilEnv
from airfoil_rl.policies.export import export

COMMAND = str(Path(sys.executable).with_name("airfoil-rl"))
TD3_STEPS = 3000
SHORT = {"training.episodes": 2}


def learn(folder: Path, options: argparse.Namespace) -> bool:
    """From a tracking run's logs alone, a good discrete policy that blows less than it did."""
    print("seed  logged command  attached  command  CPU s  passed")
    passes = 0
    for seed in range(options.seeds):
        logs = (options.keep or folder) / f"track-{seed}"
        if not logs.exists():
            airfoil_rl.train("aoa16-track.yaml", logs, seed=seed)
        (before,) = airfoil_rl.evaluate(logs, out=folder / f"before-{seed}")
        began_s = time.process_time()
        run = airfoil_rl.train(
            "aoa16.yaml",
            folder / f"offline-{seed}",
            seed=seed,
            overrides=options.set,
            from_runs=[logs],
            offline=True,
        ).run
        took_s = time.process_time() - began_s
        after, logged = airfoil_rl.evaluate(run)[0].metrics, before.metrics.command_fraction
        passed = bool(after.good) and after.command_fraction < logged
        passes += passed
        print(
            f"{seed:4d}  {logged:14.1%}  {after.attached_fraction:8.1%}  "
            f"{after.command_fraction:7.1%}  {took_s:5.1f}  {passed}",
            flush=True,
        )
    print(f"{passes} of {options.seeds} seeds (simulated); the target is 8 of 10")
    return passes >= 0.8 * options.seeds


def gym(folder: Path, _: argparse.Namespace) -> bool:
    """check_env, what a step costs on either clock, and what Stable-Baselines3 learns."""
    from gymnasium.utils.env_checker import check_env
    from stable_baselines3 import TD3
    from stable_baselines3.common.noise import NormalActionNoise

    with AirfoilEnv(out=folder / "wall", realtime=True) as env:
        env.reset()
        late_ticks, truncated = [], False
        while not truncated:
            *_, truncated, info = env.step(env.action_space.sample())
            late_ticks.append(info["late_ticks"])
    print(f"Wall clock: {np.count_nonzero(late_ticks)} of {len(late_ticks)} actions were late")

    with AirfoilEnv(out=folder / "virtual") as env:
        check_env(env, skip_render_check=True)
        model = TD3(
            "MlpPolicy",
            env,
            gamma=0.9,
            tau=0.02,
            batch_size=128,
            gradient_steps=2,
            learning_starts=500,
            action_noise=NormalActionNoise(np.zeros(1), np.full(1, 0.3)),
            policy_kwargs={"net_arch": [64, 64]},
            seed=0,
            device="cpu",
        )

        def test(when: str) -> float:
            observation, truncated = env.reset(seed=1)[0], False
            while not truncated:
                action = model.predict(observation, deterministic=True)[0]
                observation, _, _, truncated, _ = env.step(action)
            metrics = airfoil_rl.replay(env.run_path)[-1].metrics
            print(f"TD3 {when}: {in_words(metrics)}, reward {metrics.mean_reward:.3f}")
            return metrics.mean_reward

        before = test("untrained")
        model.learn(TD3_STEPS)
        after = test(f"after {TD3_STEPS:,} steps")
        began_s = time.process_time()
        for _ in range(5):
            env.reset()
            while not env.step(np.zeros(1))[3]:
                pass
        print(f"Virtual clock: {2500 / (time.process_time() - began_s):.0f} steps per CPU second")
    return after > before


def exported(folder: Path, _: argparse.Namespace) -> bool:
    """ONNX Runtime against the loop's own commands, after training long enough to grow steep."""
    overrides = {"training.episodes": 24, "training.test_every": 24}
    run = airfoil_rl.train("aoa16.yaml", folder / "run", seed=3, overrides=overrides).run
    airfoil_rl.evaluate(run, episodes=1)
    session = onnxruntime.InferenceSession(export(run).path)
    with h5py.File(next(run.glob("episodes/*evaluate.h5"))) as episode:
        (volts,) = session.run(None, {"observation": episode["observation"][:]})
        worst_volts = np.abs(volts[:, 0] - episode["volts"][:]).max()
    print(f"Largest difference over {len(volts)} ticks: {worst_volts:.1e} V; the target is 1e-4")
    return bool(worst_volts <= 1e-4)


def rescore(folder: Path, _: argparse.Namespace) -> bool:
    """The command, start-up included, on runs made of copies of one run's episodes."""
    run = airfoil_rl.train("aoa16-track.yaml", folder / "run", overrides=SHORT).run
    originals = sorted(run.glob("episodes/*.h5"))
    took_s = {}
    for count in (10, 1000, 5000):
        for number in range(len(list(run.glob("episodes/*"))) + 1, count + 1):
            shutil.copy(originals[number % len(originals)], run / f"episodes/{number:06d}-copy.h5")
        # A child's peak memory starts from its parent's, so a small process starts the command.
        words = [sys.executable, "-c", _MEASURE, COMMAND, "replay", run, "--paper", "--json"]
        took_s[count], cpu_s, peak_kib = map(float, subprocess.check_output(words).split())
        print(
            f"{count:5d} episodes: {took_s[count]:.2f} s, {cpu_s:.2f} s CPU, "
            f"{peak_kib / 1024:.1f} MiB"
        )
    print("The target is 3 s for 1,000")
    return took_s[1000] < 3


_MEASURE = """
import resource, subprocess, sys, time
began_s = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began_s, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
CHECKS = {"learn": learn, "gym": gym, "export": exported, "rescore": rescore}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="Keep the tracking runs here, or reuse them.")
    parser.add_argument("--set", action="append", default=[], help="For the offline training.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not CHECKS[arguments.check](Path(scratch), arguments))
