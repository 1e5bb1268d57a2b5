"""Seeded random ClassAd expressions, and pools whose jobs and slots have them."""

import random

from tests.support.jobs import SLEEPER

VALUES = ("0", "1", "2", "2.5", "true", "false", '"a"', '"A"', '"x && (y"', '"\\" || ?"')
COMPARISONS = ("==", "!=", "<", ">=", "=?=", "=!=", "=!=", "isnt")
OF_JOB, OF_SLOT = ("J1", "J2", "Both"), ("S1", "S2", "Both")


def attributes(rng, names):
    return {name: rng.choice(VALUES) for name in names if rng.random() < 0.85}


def expression(rng, own, other, depth=3):
    """It reads attributes of its own ad and of the other, with and without a scope."""

    def name():
        scope, names = rng.choice([("MY.", own), ("TARGET.", other), ("", own + other)])
        return scope + rng.choice(names)

    def part():
        return expression(rng, own, other, depth - 1)

    def comparison():
        return f"{name()} {rng.choice(COMPARISONS)} {rng.choice([*VALUES, name(), name()])}"

    leaves = [
        *[comparison] * 4,
        name,
        # The 23.9 negotiator takes a job's own false or 0 for undefined here, and matches it.
        lambda: f"(TARGET.{rng.choice(other)} ?: true)",
        lambda: f"!isUndefined({name()})",
        lambda: f'member({name()}, {{ 1, "a", true && true }})',
    ]
    branches = [
        *[lambda: f"{part()} && {part()}", lambda: f"{part()} || {part()}"] * 2,
        lambda: f"({part()})",
        lambda: f"({part()}) && (({part()}))",
        lambda: f"!({part()})",
        lambda: f"{part()} ? {part()} : {part()}",
        lambda: f"ifThenElse({part()}, {part()}, {part()})",
        lambda: f"[ v = {part()} ].v",
    ]
    return rng.choice(branches if depth and rng.random() < 0.7 else leaves)()


def decidable(rng, own, other, depth):
    """With no record, since the product takes a clause that has one as met."""
    while "[" in (text := expression(rng, own, other, depth)):
        pass
    return text


def add_random_pairs(pool, seed, pairs):
    """Adds a startd and jobs, of which each has one slot of its own to hope for."""
    rng, submits = random.Random(seed), []
    startd = {"STARTD_ATTRS": ", ".join(OF_SLOT), "MAX_SLOT_TYPES": pairs}
    for n in range(1, pairs + 1):
        start = decidable(rng, OF_SLOT, OF_JOB, depth=2) if rng.random() < 0.7 else "true"
        startd |= {
            f"NUM_SLOTS_TYPE_{n}": 1,
            f"SLOT_TYPE_{n}": "cpus=1, memory=512",
            f"SLOT_TYPE_{n}_PARTITIONABLE": rng.random() < 0.5,
            f"SLOT_TYPE_{n}_START": start,
        }
        startd |= {f"SLOT{n}_{name}": text for name, text in attributes(rng, OF_SLOT).items()}
        commands = SLEEPER | dict.fromkeys((f"MY.{name}" for name in OF_JOB), "undefined")
        commands |= {f"MY.{name}": text for name, text in attributes(rng, OF_JOB).items()}
        commands["requirements"] = f"SlotID == {n} && ({decidable(rng, OF_JOB, OF_SLOT, 2)})"
        commands["request_memory"] = rng.choice([16, 16, 16, 16, 16, 16, 512, 513])
        submits.append("".join(f"{name} = {text}\n" for name, text in commands.items()))

    pool.add_startd("ep1", pairs, **startd)
    pool.wait_until_listed("ep1", lambda ads: len(ads) == pairs)
    # HTCondor 25 takes one queue statement in a file.
    for submit in submits:
        pool.tool("condor_submit", stdin=f"{submit}queue\n")
