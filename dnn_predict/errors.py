"""Failures that the command line reports in a line or two, without a traceback."""


class DnnpError(Exception):
    """A failure whose message names its cause."""


class InputError(DnnpError, ValueError):
    """A setting or a file that cannot be used."""


class MissingDataError(InputError):
    """A data set that is not on this machine, and could not be fetched."""


class NotDownloadedError(MissingDataError):
    """A data set that would have been fetched, had downloads been allowed."""


class DivergedError(DnnpError):
    """Training blew up, so its numbers are not a result."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
