"""The format of a capture, and how one is opened. docs/saved-output.md describes it.

Every later release must open what this one writes. A new field needs a default, and any other
change a new FORMAT. Nothing here depends on the queries or the model of the release that wrote it.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Meta, Struct

from reconciler.model.errors import UserError
from reconciler.model.source import DaemonKind, Failure, Source, Target
from reconciler.sources.client import AdType
from reconciler.sources.saved.client import Answer, Look, SavedClient
from reconciler.sources.saved.dumps import MAX_AD, MAX_ADS, MAX_FILE
from reconciler.sources.saved.records import Record

FORMAT = 1
MANIFEST = "capture.json"
LOOKS = ("look-1.jsonl", "look-2.jsonl")
MAX_MANIFEST = 256 << 20

Time = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=10**9)]


class Daemon(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One daemon at one address, at one look."""

    kind: DaemonKind
    name: str
    address: str
    # The name of a Failure.
    failure: str | None = None
    # Whether it took the connection before it timed out.
    hung: bool = False
    # Its own clock when it answered, and the seconds from the start of the capture until then.
    clock: Time = 0
    moment: Seconds = 0.0
    configuration: dict[str, str | None] = {}
    # How many of the next lines of the look's file are its ads of each type.
    ads: dict[AdType, Annotated[int, Meta(ge=0, le=MAX_ADS)]] = {}
    # Its ads of the types that no view is made of: each as its attributes' texts.
    other_ads: dict[AdType, list[dict[str, str]]] = {}


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    written_by: str
    taken: Annotated[datetime, Meta(tz=True)]
    settle: Seconds
    # What was asked for. An ad that lacks one of these did not have it.
    attributes: dict[AdType, list[str]]
    looks: tuple[list[Daemon], list[Daemon]]


class _Version(Struct):
    format: int


def open_capture(directory: Path) -> tuple[Manifest, SavedClient]:
    """Returns the capture in a directory. Raises UserError if it is missing or damaged."""
    path = directory / MANIFEST
    try:
        manifest, looks = _manifest(path), []
        for name, daemons in zip(LOOKS, manifest.looks, strict=True):
            path = directory / name
            with _opened(path, MAX_FILE) as file:
                looks.append(_look(daemons, file))
    except FileNotFoundError, NotADirectoryError:
        raise _not_a_capture(directory, path) from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is cut off or damaged ({error}). Copy the capture again, or take a new one."
        ) from None
    return manifest, SavedClient(looks, attributes=manifest.attributes)


def _manifest(path: Path) -> Manifest:
    with _opened(path, MAX_MANIFEST) as file:
        text = file.read(MAX_MANIFEST).decode("utf-8-sig")
    if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
        raise UserError(
            f"{path.parent} was written by a newer release, in format {version}; this one reads up "
            f"to {FORMAT}. Upgrade htcondor-reconciler."
        )
    return msgspec.json.decode(text, type=Manifest)


def _opened(path: Path, limit: int) -> BinaryIO:
    if path.stat().st_size > limit:
        raise UserError(f"{path} is larger than {limit >> 20:,} MiB, the limit for it.")
    return path.open("rb")


def _look(daemons: list[Daemon], file: BinaryIO) -> Look:
    records, look = _records(file), {}
    for daemon in daemons:
        ads = {ad_type: list(islice(records, count)) for ad_type, count in daemon.ads.items()}
        if sum(map(len, ads.values())) < sum(daemon.ads.values()):
            raise ValueError(f"it has fewer ads than {MANIFEST} lists")
        for ad_type, texts in daemon.other_ads.items():
            ads[ad_type] = [Record.of(tuple(ad), tuple(ad.values())) for ad in texts]
        failure = None
        if daemon.failure:
            failure = Failure.__members__.get(daemon.failure, Failure.DENIED_OR_GONE)
        target = Target(Source(daemon.kind, daemon.name), daemon.address)
        look[target] = Answer(
            ads, daemon.clock, daemon.moment, daemon.configuration, failure, daemon.hung
        )
    if next(records, None):
        raise ValueError(f"it has more ads than {MANIFEST} lists")
    return look


def _records(file: BinaryIO) -> Iterator[Record]:
    decode = msgspec.json.Decoder(dict[str, str]).decode
    shared: dict[str, str] = {}
    while line := file.readline(MAX_AD):
        if not line.isspace():
            ad = decode(line)
            yield Record.of(
                tuple(ad), tuple(map(shared.setdefault, ad.values(), ad.values(), strict=True))
            )


def _not_a_capture(directory: Path, missing: Path) -> UserError:
    if not directory.exists():
        return UserError(f"There is no {directory}. For a live pool, name a collector with --pool.")
    if missing.name != MANIFEST:
        return UserError(f"{missing} is missing. Copy the whole directory of the capture.")
    return UserError(
        f"{directory} is not the directory of a finished capture, which holds {MANIFEST}. Give "
        "the output of condor_q and condor_status with --jobs, --slots or --direct."
    )
