"""What a worker asks a schedd, and the view that it makes of the answer."""

from collections.abc import Iterator

from msgspec import structs

from reconciler.model.ads import JOB_ON_A_SLOT, Job
from reconciler.model.views import ScheddView
from reconciler.sources.client import PoolClient
from reconciler.sources.queries import projections
from reconciler.sources.queries.decoding import decode
from reconciler.sources.queries.projections import one_of
from reconciler.workers.worker import InParts, in_parts


class JobsQuery(InParts, frozen=True):
    """Reads the jobs on a slot narrowly and the unusual ones in detail, or else just the `ids`."""

    unusual: str | None = None
    ids: frozenset[str] | None = None

    def run(self, client: PoolClient) -> Iterator[tuple[ScheddView, list[Job]]]:
        ads = []
        if self.ids is None:
            ads = client.ask(self.target, "job", projections.JOB, JOB_ON_A_SLOT)
        unusual = f"{projections.JOB_ON_A_MADE_UP_SLOT} || {self.unusual or 'false'}"
        wanted = unusual if self.ids is None else one_of("GlobalJobId", self.ids)
        ads += client.ask(self.target, "job", projections.JOB_IN_DETAIL, wanted)
        clock = max((job.server_time for job in decode(ads[-1:], Job)[0]), default=0)
        empty = client.new_view(ScheddView, self.target, clock=clock)
        for part in in_parts(ads):
            jobs, skipped = decode(part, Job)
            genuine = [job for job in jobs if not (job.cluster and job.is_forged)]
            yield structs.replace(empty, skipped_ads=skipped), genuine

    def join(self, parts: list[tuple[ScheddView, list[Job]]]) -> ScheddView:
        by_id = {job.id: job for _, jobs in parts for job in jobs}
        withheld = sum([job.withheld for job in by_id.values()])
        skipped = withheld + sum(view.skipped_ads for view, _ in parts)
        missing = frozenset(self.ids or ()).difference(by_id)
        return structs.replace(parts[0][0], jobs=by_id, skipped_ads=skipped, missing=missing)
