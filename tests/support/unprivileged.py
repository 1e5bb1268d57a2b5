"""Runs the product so that file modes bind it, even when the tests run as root."""

import os

from tests.support.product import COMMAND, cli

_WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def unprivileged_cli(*args, first="true", **options):
    """Like `cli`. `first` is a shell command that runs before it, in the same directory."""
    prefix = _WITHOUT_CAPABILITIES if os.geteuid() == 0 else []
    return cli(
        "-c", f'{first} && exec "$@"', "sh", *prefix, COMMAND, *args, command="sh", **options
    )
