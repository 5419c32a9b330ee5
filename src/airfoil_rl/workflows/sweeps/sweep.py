"""Train settings × seeds from a file. Run it again to finish whatever is missing."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import NoReturn

from filelock import FileLock, Timeout

from airfoil_rl.config.paths import typed_path
from airfoil_rl.config.sweep import Job, as_text, read_sweep
from airfoil_rl.errors import ConfigError, Stopped, StorageError
from airfoil_rl.rig.calibration import calibration_for
from airfoil_rl.runtime.signals import stop_on_signals
from airfoil_rl.storage.files import writing
from airfoil_rl.storage.run_folder import DEFAULT_PARENT, SET_ASIDE
from airfoil_rl.storage.tables import write_csv
from airfoil_rl.task.reward_plugin import enable_plugin
from airfoil_rl.workflows.bench import Operator
from airfoil_rl.workflows.sweeps.job import Progress, Record, finished_records
from airfoil_rl.workflows.sweeps.local import Order, run_locally
from airfoil_rl.workflows.sweeps.on_dask import run_on_dask
from airfoil_rl.workflows.sweeps.tunnel import Tunnel

MOST_WORKERS = 256
# Each holds torch, at several hundred MB.
MOST_DEFAULT_WORKERS = 8
_AVERAGED = ("attached_fraction", "command_fraction", "air_fraction", "error_p95", "mean_reward")


@dataclass(frozen=True)
class SweepResult:
    folder: Path
    records: list[Record]
    """One per run and condition, as in runs.csv. An unfinished run has one, with its `error`."""

    @property
    def failures(self) -> list[Record]:
        return [record for record in self.records if record["error"]]

    @property
    def summary(self) -> list[Record]:
        """One per variant and condition, over the seeds that finished, as in summary.csv."""
        keys = ("variant", "aoa_deg", "speed_mps", "simulated", "scored_on")
        groups: dict[tuple[object, ...], list[Record]] = defaultdict(list)
        for record in self.records:
            if not record["error"]:
                groups[tuple(record[key] for key in keys)].append(record)
        return [dict(zip(keys, key, strict=True)) | _over(runs) for key, runs in groups.items()]


def _over(runs: Sequence[Record]) -> Record:
    summary: Record = {"seeds": len(runs), "good_seeds": sum(run["good"] for run in runs)}
    for key in _AVERAGED:
        values = [run[key] for run in runs if run[key] is not None]
        summary[key] = fmean(values) if values else None
    never = float("inf")
    middle_s = median(never if run["good_after_s"] is None else run["good_after_s"] for run in runs)
    return summary | {"median_good_after_s": None if middle_s == never else middle_s}


class SweepFolder:
    """`runs` holds the present file's runs and no others, which wait in `set-aside`."""

    def __init__(self, path: Path, jobs: Sequence[Job]) -> None:
        self.path, self.jobs = path, jobs
        self.problems: dict[str, str] = {}
        self._runs, self._aside, self._mark = path / "runs", path / SET_ASIDE, path / ".sweep"
        is_free = not path.exists() or (path.is_dir() and not any(path.iterdir()))
        if not (is_free or self._mark.exists()):
            raise StorageError(f"{path} is in use, and not by a sweep; name another with --out")

    def folder_of(self, job: Job) -> Path:
        folder, aside = self._runs / job.folder_name, self._aside / job.folder_name
        return aside if aside.exists() and not folder.exists() else folder

    def unfinished(self) -> list[Order]:
        """Condition by condition, to spare the operator; then by seed, so drift favours no case."""
        flows = list(dict.fromkeys(job.config.flow for job in self.jobs))
        jobs = sorted(self.jobs, key=lambda job: (flows.index(job.config.flow), job.config.seed))
        orders = [(job, self.folder_of(job)) for job in jobs]
        return [order for order in orders if not finished_records(*order)]

    @contextmanager
    def hold(self, say: Callable[[str], None]) -> Iterator[None]:
        """Be the only sweep here, and leave the tables up to date however it ends."""
        with ExitStack() as held:
            with writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                self._mark.touch()
                try:
                    held.enter_context(FileLock(self.path / ".lock", timeout=0))
                except Timeout:
                    raise StorageError(f"{self.path} is being written by a live sweep") from None
                if moved := self._sort_runs():
                    say(f"Moved {moved} runs that the file no longer asks for to {self._aside}.")
            self._write_tables()
            try:
                yield
            except BaseException:
                # A full disk must not hide why the sweep ended, which may be an open valve.
                with suppress(StorageError):
                    self._write_tables()
                raise
            self._write_tables()

    def result(self) -> SweepResult:
        records = []
        for job in self.jobs:
            folder = self.folder_of(job)
            point = {
                key: value if isinstance(value, int | float) else as_text(value)
                for key, value in job.point.items()
            }
            labels = {"variant": job.variant, "case": job.case, **point, "seed": job.config.seed}
            problem = self.problems.get(folder.name) or "Not finished"
            unfinished = {"simulated": job.config.rig.simulated, "error": problem}
            for record in finished_records(job, folder) or [unfinished]:
                records.append(labels | record | {"run": str(folder), "error": record.get("error")})
        return SweepResult(self.path, records)

    def _sort_runs(self) -> int:
        self._runs.mkdir(exist_ok=True)
        for job in self.jobs:
            if (folder := self.folder_of(job)).parent == self._aside:
                folder.rename(self._runs / folder.name)
        wanted = {job.folder_name for job in self.jobs}
        others = [path for path in self._runs.glob("*-seed*-*") if path.name not in wanted]
        for path in others:
            self._aside.mkdir(exist_ok=True)
            path.rename(self._aside / path.name)
        return len(others)

    def _write_tables(self) -> None:
        result = self.result()
        write_csv(self.path / "runs.csv", result.records)
        write_csv(self.path / "summary.csv", result.summary)


def sweep(
    file: Path | str,
    out: Path | str | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    operator: Operator | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> SweepResult:
    """Finish every run of the file in the folder `out`, by default runs/ and the file's name.

    A run that fails is in the result's `failures`. `say` gets the plan, then the progress.
    With `dry_run`, everything is checked and planned, and nothing is written.
    """
    jobs = read_sweep(file)
    on_hardware = any(job.config.rig.devices for job in jobs)
    _check_options(workers, scheduler, on_hardware)
    tunnel = Tunnel(jobs, operator or Operator()) if on_hardware else None
    path = DEFAULT_PARENT / Path(file).stem if out is None else typed_path(out)
    folder = SweepFolder(path, jobs)
    say(_plan(folder, on_hardware))
    for job, _ in folder.unfinished():
        enable_plugin(job.config)
        calibration_for(job.config)
    if dry_run:
        return folder.result()

    with folder.hold(say), stop_on_signals(_raise):
        orders = folder.unfinished()

        def done(job: Job, problem: str) -> None:
            folder.problems[job.folder_name] = problem
            outcome = f"FAILED: {problem}" if problem else "done"
            say(f"[{len(folder.problems)}/{len(orders)}] {job}: {outcome}")

        if tunnel:
            tunnel.run_in_turn(orders, done, say)
        elif scheduler and orders:
            run_on_dask(orders, scheduler, done, say)
        else:
            run_locally(orders, workers or min(os.cpu_count() or 1, MOST_DEFAULT_WORKERS), done)
    return folder.result()


def _check_options(workers: int | None, scheduler: str | None, on_hardware: bool) -> None:
    if on_hardware and (scheduler is not None or workers not in (None, 1)):
        raise ConfigError("Runs on devices take turns here; drop --workers and --scheduler")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise ConfigError(f"--workers should be from 1 to {MOST_WORKERS}, not {workers}")
    if scheduler is not None and not scheduler.strip():
        raise ConfigError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    if scheduler and workers is not None:
        raise ConfigError("With --scheduler, the cluster has the workers; drop --workers")


def _plan(folder: SweepFolder, on_hardware: bool) -> str:
    orders, needed_s = folder.unfinished(), 0.0
    for job, path in orders:
        # A run that cannot be read fails in its turn, and takes no time.
        with suppress(StorageError, ConfigError):
            needed_s += Progress(job, path).needed_s * (bool(job.config.rig.devices) == on_hardware)
    flow = "tunnel minutes" if on_hardware else "minutes of simulated flow"
    return (
        f"{len(orders)} of {len(folder.jobs)} runs to do in {folder.path}: "
        f"{needed_s / 60:.1f} {flow}, rests included."
    )


def _raise(stop: Stopped) -> NoReturn:
    raise stop
