"""Joining the other processes, if a launcher started this one among several."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from wholedoc.core.progress import log, saying_only
from wholedoc.core.spec import Device
from wholedoc.core.team import Team, current_team, launched_rank, working_in


@contextmanager
def together(device: Device) -> Iterator[Team]:
    if launched_rank() is None:
        yield current_team()
        return
    from wholedoc.training.distributed import join

    with working_in(join(device)) as team, nullcontext() if team.leads else saying_only(logging.ERROR):
        log.info(f"{team.size} processes share the work.")
        yield team
