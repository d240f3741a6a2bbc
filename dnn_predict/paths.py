"""Where the files that ship with the package are: inside it in a wheel, and beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "conf").is_dir()
CONF = PACKAGE.parent / "conf" if IS_CHECKOUT else PACKAGE / "conf"
PUBLISHED = PACKAGE.parent / "results" / "published" if IS_CHECKOUT else PACKAGE / "published"


def options_of(group: str) -> list[str]:
    """The names of the files in a group of conf/."""
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))
