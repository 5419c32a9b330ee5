"""What a kill would leave on disk, before each file operation of a job."""

import sys
from functools import cache
from pathlib import Path

OPERATIONS = {"open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link"}
_listeners = []


@cache
def _listen():
    """An audit hook stays for good, so there is only one."""

    def hook(event, arguments):
        if _listeners and event in OPERATIONS:
            listener = _listeners.pop()
            try:
                listener()
            finally:
                _listeners.append(listener)

    sys.addaudithook(hook)


def contents(folder):
    """By relative path; None for a folder."""
    paths = sorted(Path(folder).rglob("*"))
    return {p.relative_to(folder): p.read_bytes() if p.is_file() else None for p in paths}


def _outline(state):
    """Less what cannot matter to the next command, so that the tests stay quick."""
    return {name: bool(content) and name.suffix != ".partial" for name, content in state.items()}


def remains_of(job, tmp_path, before=lambda _: None):
    """Do `job(folder)`, and give a copy of the folder in each state that it went through."""
    live, states = tmp_path / "live", []
    live.mkdir()
    before(live)

    def look():
        state = contents(live)
        if not states or _outline(state) != _outline(states[-1]):
            states.append(state)

    _listen()
    _listeners.append(look)
    try:
        job(live)
    finally:
        _listeners.clear()
    for number, state in enumerate(states):
        (folder := tmp_path / f"killed-{number}").mkdir()
        for name, content in state.items():
            (folder / name).mkdir() if content is None else (folder / name).write_bytes(content)
        yield folder
