"""Defines the commands. Each imports what it needs only when it runs, to start quickly."""

import os
import re
import sys
import traceback

import click

from reconciler.cli import (
    capture,
    check,
    check_config,
    demo,
    explain,
    forget,
    history,
    repair,
    report,
    run,
    silence,
    test_alert,
)
from reconciler.model.errors import COULD_NOT_TELL, UserError
from reconciler.model.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="htcondor-reconciler")
def commands() -> None:
    """Find where an HTCondor pool's daemons disagree, which one is wrong, and what to do.

    Only `repair` changes the pool, and only when asked.
    """


commands.add_command(check.check)
commands.add_command(explain.explain)
commands.add_command(repair.repair)
commands.add_command(capture.capture)
commands.add_command(demo.demo)
commands.add_command(run.run)
commands.add_command(history.history)
commands.add_command(report.report)
commands.add_command(silence.silence)
commands.add_command(forget.forget)
commands.add_command(check_config.check_config)
commands.add_command(test_alert.send_test_alert)


def main() -> None:
    """Runs a command. Every failure of ours exits 3, since 1 and 2 mean a fault in the pool."""
    code = COULD_NOT_TELL
    try:
        code = commands.main(prog_name="htcondor-reconciler", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.NoSuchOption as error:
        _single_dashed(error).show()
    except click.ClickException as error:
        error.show()
    except UserError as error:
        click.echo("\n".join(map(printable, f"Error: {error}".split("\n"))), err=True)
    except click.Abort:
        click.echo("Interrupted.", err=True)
    except SystemExit as request:
        # click and rich exit 1 when the reader of a pipe has gone.
        code = COULD_NOT_TELL if request.code else 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        traceback.print_exc()
    sys.exit(code)


def _single_dashed(error: click.NoSuchOption) -> click.UsageError:
    """Explains an option such as -pool, which HTCondor's tools take and click refuses as -p."""
    for word in sys.argv[1:]:
        if re.fullmatch(r"-[a-z]{3,}", word) and re.fullmatch(f"-[{word[1:]}]", error.option_name):
            hint = "Options here begin with two dashes, such as --pool."
            return click.UsageError(f"No such option '{word}'. {hint}", error.ctx)
    return error
