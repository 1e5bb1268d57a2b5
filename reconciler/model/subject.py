"""What a finding is about, and so what must still be true before anyone acts on it."""

from msgspec import Struct

from reconciler.model.source import DaemonKind


class Subject(Struct, frozen=True, gc=False, tag=True):
    """Something that is known by its name alone, such as the ad that breaks a site's rule."""

    name: str

    @property
    def job_ids(self) -> tuple[str, ...]:
        """The jobs that the second look reads in detail."""
        return ()

    @property
    def slot_names(self) -> tuple[str, ...]:
        """The slots that the second look reads in detail."""
        return ()

    def replaces(self, old: Subject) -> bool:
        """Returns whether this is another run or claim than `old`, under the same name."""
        return type(self) in (JobRun, SlotClaim) and type(self) is type(old) and self != old


class QueuedJob(Subject, frozen=True):
    """A job, through all of its runs. Its name is its GlobalJobId."""

    @property
    def job_ids(self) -> tuple[str, ...]:
        return (self.name,)


class JobRun(QueuedJob, frozen=True):
    """One attempt at a job."""

    slot: str
    claim: str
    shadow_starts: int

    @property
    def slot_names(self) -> tuple[str, ...]:
        return (self.slot,) if self.slot else ()


class JobGroup(Subject, frozen=True):
    """The jobs of one owner that wait for one reason. Its name is the oldest job's id."""

    owner: str


class SlotClaim(Subject, frozen=True):
    """One claim of a slot, and its job. The name alone would not do: it is reused at once."""

    claim: str = ""
    job: str = ""

    @property
    def job_ids(self) -> tuple[str, ...]:
        return (self.job,) if self.job else ()

    @property
    def slot_names(self) -> tuple[str, ...]:
        return (self.name,)


class AdCopy(Subject, frozen=True):
    """One collector's ad of a slot."""

    collector: str

    @property
    def slot_names(self) -> tuple[str, ...]:
        return (self.name,)


class Daemon(Subject, frozen=True):
    kind: DaemonKind


AnySubject = Subject | QueuedJob | JobRun | JobGroup | SlotClaim | AdCopy | Daemon
