"""Tries a job's clauses against slots, with HTCondor's own evaluator.

A clause reads few attributes, so it is evaluated once for all the slots that agree in those, and
the results serve every other job that agrees in them too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from classad2 import ClassAd, ExprTree, Value

from reconciler.matchmaking.certainty import TIME, inputs
from reconciler.matchmaking.expressions import at_time, references
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.slots import UNKNOWN, SlotKind
from reconciler.matchmaking.trends import Trends
from reconciler.model.groups import gather
from reconciler.model.idle import Attributes

_UNTRIED, _FAILS, _HOLDS = 0, 1, 2


def is_true(value: Any) -> bool:
    # Undefined and Error are subclasses of int, and a match counts them as false.
    return type(value) in (bool, int, float) and bool(value)


class Grouping:
    def __init__(
        self, slots: Sequence[SlotKind], names: Sequence[str], lost: frozenset[str], now: int
    ) -> None:
        # `lost` are the attributes that a cut-down ad may have had.
        numbers: dict[tuple[str | None, ...], int] = {}
        rows = [
            tuple([slot.attributes.get(name, UNKNOWN if name in lost else None) for name in names])
            if slot.cut_down
            else tuple(map(slot.attributes.get, names))
            for slot in slots
        ]
        self.group_of = [numbers.setdefault(row, len(numbers)) for row in rows]
        self.rows = list(numbers)
        self._names, self._now = names, now
        self._ads: dict[int, ClassAd] = {}

    def ad(self, group: int) -> ClassAd:
        if group not in self._ads:
            pairs = zip(self._names, self.rows[group], strict=True)
            self._ads[group] = as_classad({name: text for name, text in pairs if text}, self._now)
        return self._ads[group]


class Table:
    """Slots to try jobs against. A clause that reads something `doubted` counts as `in_doubt`."""

    def __init__(
        self, slots: Sequence[SlotKind], now: int, doubted: Callable[[str], bool], in_doubt: bool
    ) -> None:
        self.slots, self.now, self.doubted, self.in_doubt = slots, now, doubted, in_doubt
        self.tests: dict[tuple[Any, ...], Test] = {}
        self._groupings: dict[tuple[frozenset[str], frozenset[str]], Grouping] = {}
        self.has_cut_down = any(slot.cut_down for slot in slots)

    @cached_property
    def texts_of(self) -> dict[str, list[str]]:
        """Each attribute's distinct texts, among all the slots."""
        return gather({*slot.attributes.items() for slot in self.slots})

    @cached_property
    def inputs_of(self) -> dict[str, set[str]]:
        return {name: {*inputs(text) for text in texts} for name, texts in self.texts_of.items()}

    def count(self, slots: Iterable[int]) -> int:
        # Slots are counted by name, since each collector lists every slot.
        return len({*self.slots[slot].slots for slot in slots})

    def grouping(self, names: Iterable[str], maybe_lost: frozenset[str]) -> Grouping:
        lost = maybe_lost if self.has_cut_down else frozenset()
        key = frozenset(name for name in names if name in self.inputs_of) | lost, lost
        if key not in self._groupings:
            self._groupings[key] = Grouping(self.slots, sorted(key[0]), lost, self.now)
        return self._groupings[key]


class Test:
    """One clause, of the job or of the slots. Slots are given by their place in the table."""

    def __init__(self, clause: str, of_job: bool, reads: frozenset[str], trial: Trial) -> None:
        table, values = trial.table, trial.values(reads)
        self.clause, self.reads, self.job = clause, reads, as_classad(values, trial.now)
        self.doubts = sorted(filter(table.doubted, reads))
        # A deferral window is judged by itself, since a cron job's comes round again.
        if self.doubts == [TIME] and "deferraltime" not in reads and trial.only_worsens(clause):
            self.doubts = []
        self.grouping = (
            table.grouping((), frozenset())
            if self.doubts
            else table.grouping(reads, _of_slot(clause, of_job, reads, values))
        )
        self._expression = ExprTree(at_time(clause, trial.now if of_job else table.now))
        self._has_logic = "||" in clause or "&&" in clause
        self._of_job, self._in_doubt = of_job, table.in_doubt
        self._results = bytearray(len(self.grouping.rows))

    def holds(self, slot: int) -> bool:
        group = self.grouping.group_of[slot]
        if self._results[group] == _UNTRIED:
            met = is_true(self.value(slot)) if self.is_tried(slot) else self._in_doubt
            self._results[group] = _HOLDS if met else _FAILS
        return self._results[group] == _HOLDS

    def is_tried(self, slot: int) -> bool:
        return not self.doubts and UNKNOWN not in self.grouping.rows[self.grouping.group_of[slot]]

    def value(self, slot: int) -> Any:
        ad = self.grouping.ad(self.grouping.group_of[slot])
        mine, other = (self.job, ad) if self._of_job else (ad, self.job)
        value = self._expression.eval(mine, other)
        if not self._has_logic:
            return value
        # The negotiator first folds in an ad's own values. That reorders the operands of || and
        # &&, which can hide an error in one of them or bring it to light.
        try:
            folded = mine.flatten(self._expression)
        except ValueError:
            return value
        folded = folded.eval(mine, other) if isinstance(folded, ExprTree) else folded
        return folded if value is Value.Error or folded is Value.Error else value


class Trial:
    """One kind of job against one table."""

    def __init__(self, job: Attributes, now: int, clauses: Sequence[str], table: Table) -> None:
        self.job, self.now, self.table = job, now, table
        self.everywhere = range(len(table.slots))
        self.tests = [self._test(clause, of_job=True) for clause in clauses]
        self._slot_tests: dict[str, Test] = {}

    def meeting(self, tests: Iterable[Test], among: Iterable[int] | None = None) -> Iterator[int]:
        """Yields the slots that meet these clauses, trying the cheapest clause first."""
        slots = iter(self.everywhere if among is None else among)
        for test in sorted(tests, key=lambda test: len(test.grouping.rows)):
            slots = filter(test.holds, slots)
        return slots

    def any_meets(self, tests: Iterable[Test], among: Iterable[int] | None = None) -> bool:
        return next(self.meeting(tests, among), None) is not None

    def refusals(self, slot: int) -> Iterator[Test]:
        """Yields the slot's own clauses that turn the job away."""
        return (test for test in self.tests_of(slot) if not test.holds(slot))

    def failures(self, slot: int, tests: Iterable[Test]) -> list[Test]:
        return [*(test for test in tests if not test.holds(slot)), *self.refusals(slot)]

    def tests_of(self, slot: int) -> Iterator[Test]:
        for clause in self.table.slots[slot].clauses:
            if (test := self._slot_tests.get(clause)) is None:
                test = self._slot_tests[clause] = self._test(clause, of_job=False)
            yield test

    def accepts(self, slot: int) -> bool:
        return next(self.refusals(slot), None) is None

    def matches(self) -> Iterator[int]:
        return filter(self.accepts, self.meeting(self.tests))

    def values(self, names: frozenset[str]) -> Attributes:
        return {name: self.job[name] for name in sorted(names) if name in self.job}

    def only_worsens(self, clause: str) -> bool:
        def texts_of(name: str) -> set[str]:
            return {*self.values(frozenset({name})).values(), *self.table.texts_of.get(name, ())}

        return Trends(texts_of, self._all_inputs).only_worsens(clause)

    def _test(self, clause: str, of_job: bool) -> Test:
        reads = self._all_inputs(clause)
        key = clause, of_job, self.now if TIME in reads else 0, *self.values(reads).items()
        if key not in self.table.tests:
            self.table.tests[key] = Test(clause, of_job, reads, self)
        return self.table.tests[key]

    def _all_inputs(self, clause: str) -> frozenset[str]:
        """Returns what a clause reads, also through other attributes of either ad."""
        found, pending = set(), list(inputs(clause))
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += inputs(self.job.get(name, ""))
                pending += self.table.inputs_of.get(name, ())
        return frozenset(found)


def _of_slot(clause: str, of_job: bool, reads: frozenset[str], job: Attributes) -> frozenset[str]:
    """Returns the attributes that a clause may look for in the slot."""
    texts = [*job.values(), clause] if of_job else job.values()
    targeted = {r.name.lower() for text in texts for r in references(text) if r.scope == "target"}
    # Most jobs lack the requests that every slot's policy asks about.
    others = {name for name in reads - job.keys() - {TIME} if not name.startswith("request")}
    return frozenset(others | targeted)
