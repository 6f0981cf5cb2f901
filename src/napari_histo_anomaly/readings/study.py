"""Every reader's result and time for each case, with and without the models, and how well the readers agree."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.listing import current_rows
from napari_histo_anomaly.case.opinions.concluding import with_times
from napari_histo_anomaly.case.opinions.records import Opinion
from napari_histo_anomaly.review import count
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.tables import write_csv

_HEADER = (
    *("case", "reader", "reading", "models", "ended", "result", "positive_nodes", "nodes", "largest_mm"),
    *("minutes", "seconds_by_slide", "signed_result", "same_as_signed", "agreement_of_readers", "kappa_of_readers"),
)
_PREFIX_AND_SUFFIX = re.compile(r"\by(?=pN)|\(sn\)")


class ReadingResult(NamedTuple):
    """One reader's result for one case: a row of the study's table."""

    case: str
    manner: str
    """Either "own", "blind" or "not blind"."""
    hides_models: bool
    opinion: Opinion
    seconds_by_slide: str
    signed: str
    """The category of the case's latest signed version, if it has one."""

    @property
    def category(self) -> str:
        """The category as it is compared, without "y" and "(sn)". It is empty for a reading that came to none."""
        category = _bare(self.opinion.category)
        return category if self.opinion.is_complete and not re.search("at least|not staged|so far", category) else ""

    @property
    def is_as_signed(self) -> bool | None:
        """Whether its category is the signed one, or None if either is missing."""
        return self.category == _bare(self.signed) if self.category and self.signed else None


class Arm(NamedTuple):
    """The independent readings with the models, or those without."""

    hides_models: bool
    results: Sequence[ReadingResult]

    @property
    def agreement(self) -> float | None:
        """The share of pairs of readers who give a case the same category, averaged over the cases."""
        shares = [fmean(one == other for one, other in combinations(each, 2)) for each in self._shared_cases()]
        return fmean(shares) if shares else None

    @property
    def kappa(self) -> float | None:
        """Fleiss' kappa. It has no value if all readers always give the same category."""
        cases, shares = self._shared_cases(), defaultdict[str, float](float)
        for categories in cases:
            for category, number in Counter(categories).items():
                shares[category] += number / len(categories) / len(cases)
        if (agreement := self.agreement) is None or len(shares) < 2:
            return None
        by_chance = sum(share**2 for share in shares.values())
        return (agreement - by_chance) / (1 - by_chance)

    @property
    def text(self) -> str:
        """The arm in one sentence: its readings, their times and their agreement."""
        parts = [count(len(self.results), "reading")]
        if times := [each.opinion.seconds for each in self.results if each.opinion.seconds]:
            parts.append(f"a median of {median(times) / 60:.1f} minutes")
        if judged := [each.is_as_signed for each in self.results if each.is_as_signed is not None]:
            parts.append(f"{sum(judged)} of {len(judged)} as signed")
        if self.agreement is not None:
            kappa = "" if self.kappa is None else f" (kappa {self.kappa:.2f})"
            parts.append(f"readers agree in {self.agreement:.0%} of {count(len(self._shared_cases()), 'case')}{kappa}")
        return f"{'Without' if self.hides_models else 'With'} the models: {', '.join(parts)}."

    def _shared_cases(self) -> list[list[str]]:
        """List the categories of each case that several readers have read. A reader's first reading of it counts."""
        by_case: dict[str, dict[str, str]] = defaultdict(dict)
        for each in self.results:
            by_case[each.case].setdefault(each.opinion.reader.casefold(), each.category)
        return [list(each.values()) for each in by_case.values() if len(each) > 1]


@dataclass(frozen=True)
class Study:
    """All ended readings on this computer. Get them with `read`."""

    results: tuple[ReadingResult, ...]

    @classmethod
    def read(cls) -> Study:
        with using_copy(None):
            rows = (row for row in current_rows() if row.result or row.blind_readers or row.status == "second reading")
            return cls(tuple(result for row in rows for result in _results_of(row.case())))

    @cached_property
    def arms(self) -> dict[bool, Arm]:
        """The readings that count, in two arms: by whether the models were hidden."""
        counted = [each for each in self.results if each.category and each.manner != "not blind"]
        return {hides: Arm(hides, [each for each in counted if each.hides_models == hides]) for hides in (False, True)}

    @property
    def text(self) -> str:
        """A line for each arm, and one for the readings that count in neither."""
        left_out = len(self.results) - sum(len(arm.results) for arm in self.arms.values())
        note = f"Left out: {count(left_out, 'reading')} that came to no category, or was not blind."
        return "\n".join([*(arm.text for arm in self.arms.values()), *[note] * bool(left_out)])

    def write(self, path: Path) -> None:
        """Write a table with a row for each reading."""
        of_arm = {hides: (_rounded(arm.agreement), _rounded(arm.kappa)) for hides, arm in self.arms.items()}
        write_csv(path, _HEADER, ((*_cells(each), *of_arm[each.hides_models]) for each in self.results))


def _results_of(case: Case) -> Iterator[ReadingResult]:
    """Give a case's own result, if it is complete, and that of each second reading that has ended."""
    record, readings, signed = case.record, case.readings, case.signing.latest
    names = {each.fingerprint: each.name for each in record.slides}

    def result(manner: str, hides_models: bool, opinion: Opinion) -> ReadingResult:
        times = "; ".join(f"{names.get(key, key)}: {each.seconds:.0f}" for key, each in opinion.slides.items())
        return ReadingResult(record.title, manner, hides_models, opinion, times, signed.category if signed else "")

    if (own := readings.own or with_times(case.summary(align=False).opinion())).is_complete:
        yield result("own", False, own)
    for each in readings.all:
        if each.opinion:
            yield result("blind" if each.is_blind else "not blind", each.hides_models, each.opinion)


def _cells(result: ReadingResult) -> tuple[object, ...]:
    opinion = result.opinion
    counts = (opinion.positive_nodes, opinion.nodes, _rounded(opinion.largest_mm)) if opinion.is_complete else [""] * 3
    return (
        *(result.case, opinion.reader, result.manner, "hidden" if result.hides_models else "shown"),
        *(opinion.at.astimezone().date(), opinion.category if opinion.is_complete else "stopped early", *counts),
        *(_rounded(opinion.seconds / 60 or None), result.seconds_by_slide, result.signed),
        {True: "yes", False: "no", None: ""}[result.is_as_signed],
    )


def _bare(category: str) -> str:
    return _PREFIX_AND_SUFFIX.sub("", category)


def _rounded(value: float | None) -> float | str:
    return "" if value is None else round(value, 3)
