"""Damages dumps and captures at random. Each must be read, or refused with a plain message.

FUZZ_SECONDS says how long each test runs, and FUZZ_SEED repeats a run.
"""

import os
import random
import shutil
import time

from reconciler.cli.demo import RECORDING
from reconciler.model.ads import JOB_ON_A_SLOT, DaemonAd, Job, Slot
from reconciler.model.errors import UserError
from reconciler.model.source import Unreadable
from reconciler.sources.queries import projections
from reconciler.sources.queries.decoding import decode
from reconciler.sources.saved.capture import open_capture
from reconciler.sources.saved.files import open_files
from tests.support.dumps import AS_SENT, FORMATS, Expr, job, slot, text_of

SECONDS = float(os.environ.get("FUZZ_SECONDS", 120))
SEED = int(os.environ.get("FUZZ_SEED", time.time()))
SECRET = "s3cret"
ODD = {"Nest": {"a": [1, "x", {"b": None}]}, "Owner": Expr("Nest.a[1]"), "Cpus": 1.5}
ADS = {
    "jobs": [job(1, **ODD), job(2, None, RemotePool='caf\udce9 \\ "'), job(3, schedd="ap2")],
    "slots": [slot(job=job(), **ODD), slot("slot2@ep1"), slot("ap1", MyType="Scheduler")],
    "direct": [slot(job=job(), Machine=Expr("Name")), slot("slot1_1@ep2", **ODD)],
}
PIECES = [
    *(bytes([byte]) for byte in b"\"'\\\n\r\0[]{}()<>=,;:&#@ -/\xff\xe9"),
    *b"<c> </c> <l> </l> </a> <e> <s> &#0; &x; /Expr( )/ \\ud800 \\000 /* // NaN 1e999".split(),
    *(b"\n\n", b"\n-- Schedd: x : <", b"9" * 5000, b"\xef\xbb\xbf", b"\xff\xfe", b"\xe2\x80\xa8"),
]
QUERIES = [
    ("job", Job, projections.JOB_IN_DETAIL, JOB_ON_A_SLOT),
    ("slot", Slot, projections.SLOT_IN_DETAIL, "Cpus > 0 || Name isnt undefined"),
    ("schedd", DaemonAd, projections.DAEMON, "true"),
]


def damaged(data, dice):
    for _ in range(dice.choice([1, 1, 2, 3, 8])):
        start = dice.randrange(len(data) + 1)
        end = start + dice.choice([0, 0, 1, 3, 20, 400])
        copied = data[(origin := dice.randrange(len(data) + 1)) : origin + dice.randrange(60)]
        piece = dice.choice(PIECES)
        middle = dice.choice([b"", piece, piece, piece * dice.choice([2, 60, 3000]), copied])
        data = data[:start] + middle + data[end:]
    return data


def query_everything(client):
    for target in client.looks[0]:
        for kind, model, attributes, constraint in QUERIES:
            try:
                decode(client.ask(target, kind, attributes, constraint), model)
            except Unreadable:
                break


def fuzz(attempt):
    """`attempt` damages something by the dice that it is given, and opens it."""
    outcomes, end, case = {"read": 0, "refused": 0}, time.monotonic() + SECONDS, SEED
    while time.monotonic() < end:
        try:
            query_everything(attempt(random.Random(case)))
            outcomes["read"] += 1
        except UserError as error:
            assert SECRET not in str(error), f"FUZZ_SEED={case}"  # noqa: PT017
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"FUZZ_SEED={case}")
            raise
        case += 1
    print(outcomes)
    assert all(outcomes.values())


def test_damaged_dumps(tmp_path):
    path = tmp_path / "dump"

    def attempt(dice):
        role = dice.choice(list(ADS))
        text = text_of([ad | {"ClaimId": SECRET} for ad in ADS[role]], dice.choice(FORMATS))
        path.write_bytes(damaged(dice.choice(list(AS_SENT.values()))(text), dice))
        return open_files(**{each: [path] if each == role else [] for each in ADS})

    fuzz(attempt)


def test_damaged_captures(tmp_path):
    def attempt(dice):
        shutil.copytree(RECORDING, tmp_path, dirs_exist_ok=True)
        path = tmp_path / dice.choice(["capture.json", "look-1.jsonl"])
        path.write_bytes(damaged(path.read_bytes(), dice))
        return open_capture(tmp_path)[1]

    fuzz(attempt)
