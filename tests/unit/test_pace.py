from reconciler.model.source import Source, Target
from reconciler.workers.pace import CORES, MAX_IN_FLIGHT, Pace


def pace_of(kind, count, live=True):
    return Pace([Target(Source(kind, str(n)), str(n)) for n in range(count)], live)


def test_large_reads_take_one_core_each():
    pace = pace_of("schedd", 5)

    assert pace.has_room([0.5] * (CORES - 1))
    assert not pace.has_room([0.5] * CORES)


def test_far_startds_are_asked_many_at_once_up_to_the_cap():
    pace = pace_of("startd", 1000)
    pace.answered(cpu_seconds=0.002)

    assert pace.has_room([0.1] * (MAX_IN_FLIGHT - 1))
    assert not pace.has_room([9] * MAX_IN_FLIGHT)


def test_queries_that_are_slow_for_their_own_work_are_not_joined_by_more():
    pace = pace_of("startd", 1000)
    pace.answered(cpu_seconds=0.05)

    assert not pace.has_room([0.1] * (CORES + 1))


def test_frozen_daemons_make_room_however_large_the_other_answers_were():
    pace = pace_of("schedd", 5)
    pace.answered(cpu_seconds=30)

    assert pace.has_room([3] * CORES)


def test_what_was_saved_is_never_waited_for():
    assert not pace_of("startd", 1000, live=False).has_room([60] * (CORES + 1))
