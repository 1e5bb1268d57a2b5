"""Opens saved output or a capture for `check` and `demo`."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import click

from reconciler.checks.common.collector_ads import AD_LIFETIME
from reconciler.cli import options, output, service_files
from reconciler.config import Settings
from reconciler.model.text import duration
from reconciler.sources.client import PoolWorkers
from reconciler.sources.saved import replay
from reconciler.sources.saved.capture import open_capture
from reconciler.sources.saved.files import open_files
from reconciler.workers.batches import Workers

# In a busy pool, files saved further apart than this disagree with nothing wrong.
_ABOUT_THE_SAME_TIME = 120
_YEAR_3000 = 32_503_680_000


class Replay(NamedTuple):
    workers: PoolWorkers
    settings: Settings
    read_at: datetime | None


def of_files(
    jobs: Sequence[Path], slots: Sequence[Path], direct: Sequence[Path], config: Path | None
) -> Replay:
    forget_this_machines_pool()
    config = service_files.settings_file(config, unless="saved output")
    settings = replay.for_files(options.settings(config))
    with output.progress() as show:
        show("Reading the files")
        client = open_files(jobs, slots, direct)
    times = {target: answer.moment for target, answer in client.looks[0].items()}
    times = {target: time for target, time in times.items() if 0 < time < _YEAR_3000}
    # A collector's time is that of its newest ad, which in a quiet pool is minutes old.
    at_the_latest = [
        time + (AD_LIFETIME if target.source.kind == "collector" else 0)
        for target, time in times.items()
    ]
    if times and max(times.values()) - min(at_the_latest) > _ABOUT_THE_SAME_TIME:
        apart = max(times.values()) - min(times.values())
        click.echo(
            f"By their daemons' clocks these files were saved {duration(apart)} apart. "
            "What changed in between looks like a disagreement.",
            err=True,
        )
    read_at = datetime.fromtimestamp(max(times.values()), UTC) if times else None
    return Replay(Workers(client, "fork"), settings, read_at)


def of_capture(directory: Path, config: Path | None) -> Replay:
    forget_this_machines_pool()
    settings = options.settings(config)
    with output.progress() as show:
        show("Reading the capture")
        manifest, client = open_capture(directory)
    return Replay(Workers(client, "fork"), replay.for_capture(settings, manifest), manifest.taken)


def forget_this_machines_pool() -> None:
    """Keeps HTCondor's library, which matchmaking loads, from this machine's configuration."""
    for name in [name for name in os.environ if name.upper().startswith("_CONDOR_")]:
        del os.environ[name]
    os.environ |= {
        "CONDOR_CONFIG": "ONLY_ENV",
        "_CONDOR_NO_DNS": "true",
        "_CONDOR_NETWORK_HOSTNAME": "localhost",
        "_CONDOR_DEFAULT_DOMAIN_NAME": "invalid",
        "_CONDOR_NETWORK_INTERFACE": "127.0.0.1",
    }
