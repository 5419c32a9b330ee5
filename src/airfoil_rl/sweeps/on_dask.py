"""Does a simulated sweep's jobs on a Dask cluster. Run folders travel by value, both ways."""

import tempfile
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from airfoil_rl.config.loading import dump_config
from airfoil_rl.errors import AirfoilError, ConfigError, StorageError, require_extra
from airfoil_rl.storage.files import PARTIAL_SUFFIX, write_atomically, writing
from airfoil_rl.storage.identity import CONFIG_NAME, id_comment, id_named_in
from airfoil_rl.storage.locking import LOCK_NAME, OWNER_NAME
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.sweeps.job import RESULT_FILE
from airfoil_rl.sweeps.local import Assignment, Done, Workers
from airfoil_rl.sweeps.settings import Job

CONNECTING_S = 10

Files = dict[str, bytes]
"""A run's folder, by relative path."""

# On a Dask worker: each sweep's processes. Threads would share torch's state, and so their results.
_workers: dict[str, Workers] = {}


def run_on_dask(
    orders: Sequence[Assignment], address: str, done: Done, say: Callable[[str], None]
) -> None:
    require_extra("dask", "distributed")
    import distributed

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECTING_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    sweep_id = uuid.uuid4().hex
    submitted: dict[Any, tuple[Job, Path, set[Path]]] = {}
    with client, ExitStack() as ending:
        ending.callback(_stop_everywhere, client, sweep_id, submitted)
        threads = sum(client.nthreads().values())
        say(f"Dask has {threads} worker threads{'.' if threads else '; waiting for some.'}")
        for job, folder in orders:
            try:
                files = _pack(folder)
            except StorageError as error:
                done(job, str(error))
                continue
            future = client.submit(_run, sweep_id, job, files, pure=False)
            submitted[future] = (job, folder, _episode_files(folder))
        for future in dask.as_completed(submitted, loop=client.loop):
            job, folder, episodes_sent = submitted.pop(future)
            done(job, _collect(future, folder, episodes_sent))


def _collect(future: Any, folder: Path, episodes_sent: set[Path]) -> str:
    try:
        problem, files = future.result()
        if _episode_files(folder) != episodes_sent:
            raise StorageError(f"{folder} was written to while the cluster worked on it")
        _unpack(files, folder)
        return str(problem)
    except StorageError as error:
        return str(error)
    except AirfoilError:
        raise
    except Exception as error:  # Whatever the cluster met comes out here.
        return f"Dask failed: {type(error).__name__}: {error}"
    finally:
        future.release()


def _stop_everywhere(client: Any, sweep_id: str, futures: Iterable[Any]) -> None:
    # With the cluster gone, so are its processes.
    with suppress(Exception):
        client.cancel(list(futures))
        client.run(_stop, sweep_id, on_error="ignore", callback_timeout=CONNECTING_S)


def _run(sweep_id: str, job: Job, files: Files) -> tuple[str, Files]:
    from distributed import get_worker

    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        folder = Path(scratch) / "run"
        _unpack(files, folder)
        problem = _workers.setdefault(sweep_id, Workers()).run(job, folder)
        files = _pack(folder)
        if files:
            # Paths relative to this scratch folder would mean nothing at home.
            text = id_comment(id_named_in(folder)) + dump_config(job.config)
            files[CONFIG_NAME] = text.encode()
        return problem, files


def _stop(sweep_id: str) -> None:
    _workers.setdefault(sweep_id, Workers()).close()


def _episode_files(folder: Path) -> set[Path]:
    return set(RunFolder(folder).episodes_path.glob("*"))


def _pack(folder: Path) -> Files:
    run = RunFolder(folder)
    if not run.is_run:
        return {}
    with run.hold():
        return {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
            and path.name not in (LOCK_NAME, OWNER_NAME)
            and path.suffix != PARTIAL_SUFFIX
        }


def _unpack(files: Files, folder: Path) -> None:
    """Write everything aside first, so that a full disk or a stop leaves no half of a run."""
    if not files:
        return
    run = RunFolder(folder)
    with writing(folder), ExitStack() as stack:
        aside = stack.enter_context(tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder.parent))
        staged = RunFolder(Path(aside) / "run")
        staged.episodes_path.mkdir(parents=True)
        for name, content in files.items():
            (staged.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(staged.path / name, content)
        if not folder.exists():
            staged.path.rename(folder)
            return
        stack.enter_context(run.hold())
        for name in sorted(files, key=lambda name: (name == RESULT_FILE, name)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged.path / name).replace(folder / name)
