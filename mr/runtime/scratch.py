"""The temporary folder, through which a run on one machine shuffles."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def naming_the_temporary_folder(folder: object) -> Iterator[None]:
    """A write to the store names its file when the disk fills, so one that does not was to this folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL or error.filename is not None:
            raise
        advice = f"in the temporary folder {folder}: make room there, or set TMPDIR to another"
        raise OSError(error.errno, f"{error.strerror} {advice}") from None
