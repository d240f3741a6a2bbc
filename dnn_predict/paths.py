"""Where configurations and results are. Ours are inside the package in a wheel, and beside it in a checkout."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from dnn_predict.errors import InputError

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "conf").is_dir()
CONF = PACKAGE.parent / "conf" if IS_CHECKOUT else PACKAGE / "conf"
PUBLISHED = PACKAGE.parent / "results" / "published" if IS_CHECKOUT else PACKAGE / "published"
RESULTS = Path("results")
CONFIG_DIR: ContextVar[Path | None] = ContextVar("CONFIG_DIR", default=None)


@contextlib.contextmanager
def using_config_dir(named: Path | None) -> Iterator[None]:
    """Adds the user's folder to ours. Hydra looks in ours first, so it would pass over a file of the same name."""
    folder = named and named.expanduser().resolve()
    if folder and folder != CONF:
        if not folder.is_dir():
            raise InputError(f"--config-dir {named} is not a folder")
        for ours in CONF.rglob("*.yaml"):
            if (theirs := folder / ours.relative_to(CONF)).exists():
                raise InputError(f"{theirs} has the name of one of our files, and would not be read; rename it")
    token = CONFIG_DIR.set(folder)
    try:
        yield
    finally:
        CONFIG_DIR.reset(token)


def options_of(group: str) -> dict[str, Path]:
    """A group's files by name, the user's among ours."""
    folders = filter(None, [CONF, CONFIG_DIR.get()])
    return dict(sorted((file.stem, file) for folder in folders for file in (folder / group).glob("*.yaml")))


def existing(results_dir: Path) -> Path:
    """For commands that read runs: a mistyped folder must not pass for one without any."""
    if results_dir != RESULTS and not results_dir.is_dir():
        raise InputError(f"results_dir={results_dir} is not a folder")
    return results_dir
