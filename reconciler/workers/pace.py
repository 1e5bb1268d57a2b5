"""How many queries of a batch run at once: few for a near pool, many for a far or frozen one."""

import math
import os
from collections.abc import Sequence

from reconciler.model.source import Target

MAX_IN_FLIGHT = 32
# More busy workers than this only fight for the cores, and each takes memory of its own.
CORES = min(max(len(os.sched_getaffinity(0)), 2), 8)
_LEAST_PATIENCE, _MOST_PATIENCE = 0.02, 2.0
# A query that is not held up takes at most this many times its worker's processor time.
_STRETCH = 5


class Pace:
    """A query that has run for longer than its work should take makes room for another."""

    def __init__(self, targets: Sequence[Target], over_network: bool) -> None:
        self._over_network = over_network
        self._answers, self._cpu_seconds = 0, 0.0
        if all(target.source.kind == "startd" for target in targets):
            # Their answers are so short that a core would stand idle between two.
            self._workers, self._guess = CORES + 1, _LEAST_PATIENCE
        else:
            # The more daemons a pool is divided among, the less each has to say.
            self._workers, self._guess = CORES, 5 / len(targets)

    def answered(self, cpu_seconds: float) -> None:
        self._answers += 1
        self._cpu_seconds += cpu_seconds

    def has_room(self, ages: Sequence[float]) -> bool:
        patience = self._patience() if self._over_network else math.inf
        return len(ages) < MAX_IN_FLIGHT and sum(age < patience for age in ages) < self._workers

    def _patience(self) -> float:
        work = _STRETCH * self._cpu_seconds / self._answers if self._answers else self._guess
        return min(max(work, _LEAST_PATIENCE), _MOST_PATIENCE)
