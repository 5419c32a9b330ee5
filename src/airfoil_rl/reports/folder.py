"""Puts a report's files in place, replacing nothing but those of an earlier report."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airfoil_rl.errors import StorageError
from airfoil_rl.storage.files import sole_writer, write_atomically, writing

_MANIFEST = ".airfoil-rl-report"
_DRAFT = ".draft"


@contextmanager
def report_folder(out: Path) -> Iterator[Path]:
    """Yields an empty folder to write in. Its files move to `out` once all are there."""
    manifest = out / _MANIFEST
    with writing(out):
        if out.exists() and not manifest.is_file() and (out.is_file() or _visible(out)):
            raise StorageError(f"{out} exists and is not an earlier report; choose another --out")
        out.mkdir(parents=True, exist_ok=True)
    with sole_writer(out, "report"), writing(out):
        listed = manifest.read_text("utf-8", "replace") if manifest.exists() else ""
        earlier, draft = set(listed.split()), out / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            new, present = _visible(draft), _visible(out)
            if foreign := sorted((new & present) - earlier):
                raise StorageError(
                    f"{out / foreign[0]} is not from an earlier report; move it, or use --out"
                )
            for name in (earlier & present) - new:
                (out / name).unlink()
            write_atomically(manifest, "\n".join(sorted(new)).encode())
            for name in new:
                (draft / name).replace(out / name)
        finally:
            shutil.rmtree(draft)


def _visible(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}
