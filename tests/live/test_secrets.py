"""Real claim ids, a transfer key, an environment and a token are neither kept nor shown."""

import contextlib
import gzip
import re
import secrets

from tests.support.jobs import job_id
from tests.support.product import subjects
from tests.support.receiver import Receiver
from tests.support.work import graces

# Attributes that the product reads and shows, and what a user makes them refer to.
DETOURS = {
    "RemotePool": "Environment",
    "LastRemoteHost": "Arguments",
    "Note": 'strcat(Environment, eval("Arguments"))',
    "Key": "TransferKey",
    "Claim": "ClaimId",
}
SETTINGS = graces(phantom_job=0) + (
    # As a notice it would be sent to nobody.
    "[checks.unmatchable_job]\ngrace = 0\nseverity = 'warning'\n"
    "[[rules]]\nname = 'noted'\nad = 'job'\n"
    "when = 'true || Note || Key || Claim || RemotePool || LastRemoteHost'\n"
    "[[rules]]\nname = 'claimed'\nad = 'slot'\n"
    "when = 'JobId isnt undefined || Claim || Key || Note'\n"
)


def claim_secrets(pool):
    """The session key at the end of each claim id, which a startd keeps in its log directory."""
    files = (pool.daemon("ep1").directory / "log").glob(".startd_claim_id*")
    return {re.search(r"[0-9a-f]{32,}$", file.read_text().strip())[0] for file in files}


def content_of(path):
    content = path.read_bytes()
    with contextlib.suppress(gzip.BadGzipFile):
        content = gzip.decompress(content)
    return content.decode(errors="replace")


def test_no_secret_is_kept_or_shown(make_pool):
    pool = make_pool(startds=0, tokens=True, settings={"SHADOW_DEBUG": "D_FULLDEBUG"})
    # The slot's ad refers to its claim id, and carries the job's expressions and transfer key.
    pool.add_startd(
        "ep1",
        slots=2,
        STARTD_SHOULD_WRITE_CLAIM_ID_FILE=True,
        STARTD_ATTRS="Claim",
        Claim="ClaimId",
        STARTD_JOB_ATTRS="Key, Note, TransferKey, Environment",
    )
    password, argument = secrets.token_hex(16), secrets.token_hex(16)
    private = {
        "executable": pool.script("exec sleep 7200"),
        "environment": f'"PASSWORD={password}"',
        "arguments": f'"{argument}"',
        "should_transfer_files": "YES",
    }
    phantom, live = pool.run_jobs(2, attributes=DETOURS, **private)
    idle = pool.submit_job(
        attributes=DETOURS | {"NumShadowStarts": 10},
        requirements="TARGET.Cpus > 64 && TARGET.Name == Environment && TARGET.Claim == Note",
        **private,
    )
    transfer_keys = set(re.findall(r"read transkey=(\S+)", pool.daemon("ap1").log))
    token = pool.token_file.read_text().strip().rpartition(".")[2]
    hidden = {password, argument, *transfer_keys, token, *claim_secrets(pool)}
    assert len(hidden) == 7
    pool.kill_unnoticed(phantom)

    with Receiver() as receiver:
        service = pool.run_daemon(SETTINGS, args=["--webhook", receiver.url])
        for check in ("phantom_job", "restart_loop", "unmatchable_job", "noted", "claimed"):
            receiver.wait_for_alerts(alertname=check)
    assert subjects(service, "noted") == {phantom, live, idle}
    overview = service.get("/findings").data.decode()
    links = [link.replace("&amp;", "&") for link in re.findall(r'finding\?[^"]*', overview)]
    pages = ["", "findings", "machines", "sources", "metrics", "healthz", "api/findings", *links]
    shown = {page: service.get(f"/{page}").data.decode() for page in pages}
    service.stop()
    capture = pool.new_path("capture")
    for command in (
        ("check", "--settle", 0),
        ("capture", capture, "--settle", 0),
        ("check", capture, "--json"),
        ("explain", job_id(idle), "--json"),
        ("explain", job_id(live)),
        ("history", "--database", service.database, "--json"),
    ):
        result = pool.cli(*command, config=SETTINGS)
        assert result.exit_code != 3, result
        shown[str(command)] = result.stdout + result.stderr
    files = [*capture.rglob("*"), *service.database.parent.glob(f"{service.database.name}*")]
    kept = {str(path): content_of(path) for path in files if path.is_file()}
    sent = {"alerts": "".join(request.body.decode() for request in receiver.requests)}

    assert sum(live in text for text in kept.values()) >= 2, "The database and capture are legible"
    everything = shown | kept | sent | {"log": service.log}
    assert [(at, each) for at, text in everything.items() for each in hidden if each in text] == []
