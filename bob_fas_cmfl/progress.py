"""Progress bars that suit both a terminal and a cluster's log file."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str, shown: bool = True) -> tqdm:
    """Return a bar on standard error; a log gets an update every half minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not shown,
        mininterval=interval,
        maxinterval=2 * interval + 10,
        dynamic_ncols=True,
    )
