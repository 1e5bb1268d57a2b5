"""Damages expressions at random. The splitter must refuse each, or agree with the library.

FUZZ_SECONDS says how long it runs, and FUZZ_SEED repeats a run.
"""

import contextlib
import os
import random
import time

from classad2 import ClassAdException, ExprTree

from reconciler.matchmaking.clauses import TooComplex, split
from reconciler.matchmaking.expressions import at_time, attributes_read, readable
from tests.support.expressions import OF_JOB, OF_SLOT, attributes, expression
from tests.support.matchmaking import ad, errs, judge, slot
from tests.unit.matchmaking.test_clauses import assert_clauses_agree

SECONDS = float(os.environ.get("FUZZ_SECONDS", 120))
SEED = int(os.environ.get("FUZZ_SEED", time.time()))
PIECES = [
    *"\"'\\()[]{}?:!-~.,;&|=\né ",
    *("&&", "||", "?:", "=?=", "=!=", " is ", "/*", "*/", "//", "\\377", "1e9", "MY.", "TARGET"),
    *("Requirements", "undefined", "error", "(" * 300, '"' + "\\\\" * 40_000),
]


def damaged(rng, text):
    for _ in range(rng.randrange(3)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(PIECES) + text[start + rng.choice([0, 0, 1, 4]) :]
    return text


def test_damaged_expressions():
    rng, end, parsed = random.Random(SEED), time.monotonic() + SECONDS, 0
    print(f"FUZZ_SEED={SEED}")
    while time.monotonic() < end:
        text = damaged(rng, expression(rng, OF_JOB, OF_SLOT, depth=4))
        at_time(text, 1), attributes_read(text), readable(text)
        with contextlib.suppress(TooComplex):
            split(text)
        try:
            # Ads reach the splitter as the library writes them.
            written = repr(ExprTree(text))
            ExprTree(written)
        except ClassAdException:
            continue
        job = attributes(rng, OF_JOB) | {"Requirements": written}
        machine = slot(**attributes(rng, OF_SLOT))
        with contextlib.suppress(TooComplex, ClassAdException, UnicodeDecodeError):
            matches = assert_clauses_agree(written, ad(**job), ad(**machine))
            if matches and judge(job, machine).impasse:
                assert any(errs(each, ad(**job), ad(**machine)) for each in split(written)), written
            parsed += 1
    print(f"{parsed:,} expressions that the library parses")
    assert parsed
