"""Searches a schedd's history files for one job, for a few seconds at most."""

from reconciler.model.ads import DaemonAd
from reconciler.model.job_past import JobRecord
from reconciler.model.source import Failure, Unreadable
from reconciler.sources.client import HistoryFile, PoolClient
from reconciler.sources.queries.decoding import decode
from reconciler.sources.queries.projections import every_attribute
from reconciler.workers.worker import Query

SEARCH_SECONDS = 5


class HistoryQuery(Query, frozen=True):
    """Returns the newest records that meet the constraint, newest first."""

    file: HistoryFile
    constraint: str
    most: int
    # The search ends at a record that meets this.
    until: str = "false"

    def run(self, client: PoolClient) -> list[JobRecord]:
        # The files can hold gigabytes, and the bindings cannot limit the records that are scanned.
        # So the schedd's helper is told when to stop, by its own clock.
        own_ads, _ = decode(client.ask(self.target, "schedd", ["Name", "MyCurrentTime"]), DaemonAd)
        if not (now := max((ad.sent for ad in own_ads), default=0)):
            raise Unreadable(Failure.CUT_OFF)
        until = f"time() > {now + SEARCH_SECONDS} || ({self.until}) =?= true"
        attributes = every_attribute(JobRecord)
        ads = client.history(self.target, self.file, attributes, self.constraint, until, self.most)
        return decode(ads, JobRecord)[0]
