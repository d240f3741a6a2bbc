"""Where the files that ship with the package are: inside it in a wheel, and beside it in a checkout."""

from collections.abc import Sequence
from pathlib import Path

from dnn_predict.errors import InputError

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "conf").is_dir()
CONF = PACKAGE.parent / "conf" if IS_CHECKOUT else PACKAGE / "conf"
PUBLISHED = PACKAGE.parent / "results" / "published" if IS_CHECKOUT else PACKAGE / "published"


def options_of(group: str) -> list[str]:
    """The names of the files in a group of conf/."""
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def split_results_dir(words: Sequence[str]) -> tuple[Path, list[str]]:
    """The last `results_dir=DIR` among a command's words, which must exist, and the others. It spares loading Hydra."""
    options = [word for word in words if word.startswith("results_dir=")]
    if not options:
        return Path("results"), list(words)
    named = options[-1].partition("=")[2].strip("'\"")
    if not (named and (folder := Path(named).expanduser()).is_dir()):
        raise InputError(f"results_dir={named} is not a folder")
    return folder, [word for word in words if word not in options]
