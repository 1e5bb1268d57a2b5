"""Jobs that stall, and ways to watch what the checks of running work make of them."""

from tests.support.product import findings_of
from tests.support.waiting import wait_for

# For a startd: its starters report a job's processes after 1 s, and then each second.
QUICK_REPORTS = {"STARTER_INITIAL_UPDATE_INTERVAL": 1, "STARTER_UPDATE_INTERVAL": 1}
# For a pool: jobs are matched, held and released within a second or two.
QUICK_POLICIES = {
    "NEGOTIATOR_INTERVAL": 1,
    "SCHEDD_INTERVAL": 1,
    "PERIODIC_EXPR_INTERVAL": 1,
    "PERIODIC_EXPR_TIMESLICE": 0.9,
}
# For a schedd: it tells the negotiator at once of a job that has gone back to Idle.
COUNTS_OFTEN = {"SCHEDD_INTERVAL": 1, "SCHEDD_INTERVAL_TIMESLICE": 1}
# For a schedd: one download at a time, however small.
SHORT_TRANSFER_QUEUE = {"MAX_CONCURRENT_DOWNLOADS": 1, "BYTES_REQUIRED_TO_QUEUE_FOR_TRANSFER": 0}
_ENDLESS_PLUGIN = """[ "$1" = -classad ] || exec sleep 7200
echo 'PluginType = "FileTransfer"'
echo 'SupportedMethods = "endless"'
echo 'MultipleFileSupport = true'"""
_FAILING_PLUGIN = """if [ "$1" = -classad ]; then
  echo 'PluginType = "FileTransfer"'
  echo 'SupportedMethods = "failing"'
  exec echo 'MultipleFileSupport = true'
fi
url=$(grep -o 'failing://[^"]*' "$2")
cat > "$4" <<END
[TransferSuccess = false; TransferUrl = "$url"; TransferError = "403 from $url"]
END
exit 1"""


def graces(**seconds):
    return "".join(f"[checks.{check}]\ngrace = {grace}\n" for check, grace in seconds.items())


def found(pool, check, config=None, count=1):
    """Runs `check` until one check has this many findings, and returns that result."""

    def look():
        result = pool.check(config)
        return len(findings_of(result, check)) == count and result

    return wait_for(look, f"{count} findings of {check}")


def run_stubborn_job(pool, **options):
    """A job that ignores SIGTERM."""
    job = pool.run_job(executable=pool.script("trap '' TERM; exec sleep 7200"), **options)
    wait_for(lambda: [each for each in pool.processes_of(job) if each.name() == "sleep"])
    return job


def slot_of(pool, job):
    return pool.job(job)["RemoteHost"]


def wait_for_slot(pool, slot, **attributes):
    """Until the startd's own ad has these values."""
    startd = pool.startd_of(slot)
    wait_for(
        lambda: pool.direct(startd)[slot].items() >= attributes.items(),
        f"{slot} to have {attributes}",
    )


def endless_transfers(pool):
    """Settings for a startd on which the transfer of an endless:// URL never ends."""
    return {"FILETRANSFER_PLUGINS": pool.script(_ENDLESS_PLUGIN)}


def failing_transfers(pool):
    """Settings for a startd on which a failing:// URL fails, with a message that quotes it."""
    return {"FILETRANSFER_PLUGINS": pool.script(_FAILING_PLUGIN)}


def stall_input(pool, on):
    job = pool.submit_job(on=on, should_transfer_files="YES", transfer_input_files="endless://in")
    wait_for(lambda: pool.job(job).get("TransferringInput"))
    return job


def stall_output(pool, on):
    """The shadow writes the job's output into a pipe, which is returned too. Nobody reads it."""
    pipe = pool.new_path("pipe")
    job = pool.run_job(
        on=on,
        executable=pool.script("echo done > result; exec sleep 7200"),
        should_transfer_files="YES",
        transfer_output_files="result",
        transfer_output_remaps=f'"result={pipe}"',
    )
    pipe.unlink(missing_ok=True)
    pool.tool("mkfifo", pipe)
    wait_for(lambda: [each for each in pool.processes_of(job) if each.name() == "sleep"])
    pool.finish(job)
    wait_for(lambda: pool.job(job).get("TransferringOutput"))
    return job, pipe
