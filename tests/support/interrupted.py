"""Held and evicted jobs from plain values."""

from reconciler.checks.common.interrupted_jobs import INTERRUPTED, InterruptedJob
from tests.support import snapshots
from tests.support.snapshots import NOW, schedd, slot, startd


def job(number, **fields):
    usual = {"cluster": 1, "process": number, "owner": "alice", "server_time": NOW}
    return InterruptedJob(f"ap1#1.{number}#1", **usual | fields)


def pool_of(jobs, machines=("ep1", "ep2"), **fields):
    """Returns a snapshot whose schedd gave these jobs."""
    queue, startds = schedd(), [startd(slot(f"slot1@{name}")) for name in machines]
    replies = {INTERRUPTED: {queue.source: list(jobs)}}
    return snapshots.snapshot(queue, *startds, replies=replies, **fields)
