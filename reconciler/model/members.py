"""The jobs of a group as its evidence lists them: "1.0-2" for 1.0 to 1.2, and "5.7" for one job."""

from collections.abc import Iterable

from reconciler.model.idle import Span, joined


def merged(spans: Iterable[Span]) -> list[Span]:
    return joined((span.cluster, span.first, span.last, 0) for span in sorted(spans))


def ranges(spans: Iterable[Span]) -> list[str]:
    return [f"{r.cluster}.{r.first}" + f"-{r.last}" * (r.last > r.first) for r in merged(spans)]


def includes(members: Iterable[str], cluster: str, proc: str | None) -> bool:
    """Returns whether the job is listed, or with no `proc` any job of the cluster."""
    prefix = f"{cluster}."
    spans = [each.removeprefix(prefix).split("-") for each in members if each.startswith(prefix)]
    return any(proc is None or int(span[0]) <= int(proc) <= int(span[-1]) for span in spans)
