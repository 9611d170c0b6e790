"""A release as JUnit, Markdown and one HTML page."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import jinja2
from rich import filesize

from tfbuild.errors import UsageError
from tfbuild.files import write_together
from tfbuild.platforms import PYTHONS, Python, parse_target_id
from tfbuild.release.runs import Entry, Problem, Release, Remark
from tfbuild.steps.records import Stage
from tfbuild.steps.test import junit
from tfbuild.steps.test.junit import Case
from tfbuild.util.text import read_start
from tfbuild.wheels.check_package import PYPI_LIMIT

# How each file of a report begins.
_SIGNS = {
    "report.html": r"default-src 'none'; style-src 'unsafe-inline'",
    "summary.md": r"\A## [✅❌] ",
    "junit.xml": r'\A<testsuites( />|><testsuite [^>]*><testcase classname="tfbuild")',
}


@dataclass(frozen=True)
class Cell:
    """One target in the grid."""

    state: str  # passed, flaky or failed
    text: str


@dataclass(frozen=True)
class Group:
    """One failure, and everywhere that it happened."""

    title: str
    detail: str
    places: list[str]


@dataclass(frozen=True)
class Report:
    """A release and its problems, arranged for the templates."""

    release: Release
    problems: Sequence[Problem]

    @property
    def headline(self) -> str:
        names = sorted({entry.manifest.project for entry in self.release.entries} - {""})
        wheels = {entry.result.wheel for entry in self.release.entries} - {None}
        outcome = _count(len(self.problems), "problem") if self.problems else "all passed"
        if waived := self.remarks["Waived"]:
            count = _count(len(waived), "finding")
            outcome = f"{outcome if self.problems else 'passed'}, with {count} waived"
        return f"{', '.join(names) or 'tfbuild'}: {outcome}, {_count(len(wheels), 'wheel')}"

    @cached_property
    def remarks(self) -> dict[str, list[Remark]]:
        """By heading."""
        remarks = self.release.remarks()
        return {
            "Waived": [remark for remark in remarks if remark.is_waived],
            "Warnings": [remark for remark in remarks if not remark.is_waived],
        }

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """Each target is a case too, so that one with no tests to its name still counts."""
        suites = {
            entry.label: junit.read(entry.folder / entry.result.junit) if entry.result.junit else []
            for entry in self.release.entries
        }
        failures = {entry.label: entry.result.failure for entry in self.release.entries}
        for label in dict.fromkeys((*suites, *(problem.subject for problem in self.problems))):
            message = "; ".join(
                problem.message for problem in self.problems if problem.subject == label
            )
            own = Case("tfbuild", label, "failed" if message else "passed", message)
            if failure := failures.get(label):
                own = replace(own, message=failure.message, detail=failure.log_tail)
            suites[label] = [own, *suites.get(label, [])]
        for remark in self.remarks["Waived"]:
            for label in remark.places:
                suites[label].append(Case("tfbuild", f"waived: {remark.text}", "skipped"))
        return suites

    @cached_property
    def grid(self) -> tuple[list[str], dict[str, list[Cell | None]]]:
        """The Pythons, and a row for each architecture and variant."""
        cells = {name: Cell("failed", "missing") for name in self.release.planned}
        cells |= {entry.label: self._cell(entry) for entry in self.release.entries}
        by_place = {parse_target_id(label): cell for label, cell in cells.items()}
        pythons = [
            each for each in map(Python, PYTHONS) if any(abi == each.abi for abi, _ in by_place)
        ]
        rows = {row: [by_place.get((python.abi, row)) for python in pythons] for _, row in by_place}
        return [python.name for python in pythons], rows

    def _cell(self, entry: Entry) -> Cell:
        result = entry.result
        if problems := [
            problem.message
            for problem in self.problems
            if problem.subject in (entry.label, result.wheel)
        ]:
            return Cell("failed", problems[0])
        return Cell(
            "flaky" if result.tests and result.tests.status == "flaky" else "passed",
            result.verdict(),
        )

    def groups(self, outcome: str) -> list[Group]:
        """The tests with this outcome, the most widespread first."""
        grouped: dict[str, Group] = {}
        for label, (own, *tests) in self.cases.items():
            found = [
                (f"{each.group}::{each.name}", each) for each in tests if each.outcome == outcome
            ]
            if not found and own.outcome == outcome:
                found = [(own.message, own)]
            for title, case in found:
                grouped.setdefault(title, Group(title, case.detail, [])).places.append(label)
        return sorted(grouped.values(), key=lambda group: -len(group.places))

    @property
    def sizes(self) -> list[tuple[str, str, float]]:
        """Each wheel, its size beside its limit, and their ratio."""
        rows = {}
        for result in (build.result for build in self.release.builds):
            if result.wheel and result.build:
                size = result.build.size
                limit = result.settings.get("max-size")
                if not (isinstance(limit, int) and limit > 0):
                    limit = PYPI_LIMIT
                rows[result.wheel] = (
                    result.wheel,
                    f"{filesize.decimal(size)} of {filesize.decimal(limit)}",
                    size / limit,
                )
        return list(rows.values())

    @property
    def timeline(self) -> tuple[float, dict[str, list[tuple[Stage, float]]]]:
        """The whole span in seconds, and each stage with its start within that."""
        rows = {
            entry.label: entry.result.stages
            for entry in self.release.entries
            if entry.result.stages
        }
        stages = [stage for row in rows.values() for stage in row]
        first = min((stage.start for stage in stages), default=0)
        span = max((stage.start + stage.seconds - first for stage in stages), default=0) or 1
        return span, {
            label: [(each, each.start - first) for each in row] for label, row in rows.items()
        }

    def markdown(self) -> str:
        return "\n".join(self._markdown_lines()) + "\n"

    def _markdown_lines(self) -> Iterator[str]:
        marks = {"passed": "✅", "flaky": "⚠️", "failed": "❌"}
        pythons, rows = self.grid
        yield f"## {marks['failed' if self.problems else 'passed']} {_escaped(self.headline)}\n"
        if rows:
            yield f"| | {' | '.join(pythons)} |\n|{' --- |' * (len(pythons) + 1)}"
        for name, cells in rows.items():
            texts = (f"{marks[each.state]} {_escaped(each.text)}" if each else "" for each in cells)
            yield f"| {_escaped(name)} | {' | '.join(texts)} |"
        for heading, outcome in (("Failures", "failed"), ("Flaky tests", "flaky")):
            if groups := self.groups(outcome):
                yield f"\n### {heading}\n"
                yield from (
                    f"- {_escaped(', '.join(each.places))}: {_escaped(each.title)}"
                    for each in groups[:100]
                )
        for heading, remarks in self.remarks.items():
            if remarks:
                yield f"\n### {heading}\n"
            for remark in remarks[:100]:
                yield f"- {_escaped(', '.join(remark.places))}: {_escaped(remark.text)}"

    def write(self, folder: Path) -> None:
        _require_own_files(folder)
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        page = environment.from_string(
            Path(__file__).with_name("report.html.jinja").read_text()
        ).render(report=self)
        write_together({folder / "report.html": page, folder / "summary.md": self.markdown()})
        junit.write(folder / "junit.xml", self.cases)


def _require_own_files(folder: Path) -> None:
    """Their names are common, and pytest writes a junit.xml too."""
    for name, sign in _SIGNS.items():
        path = folder / name
        if path.is_file() and not re.search(sign, read_start(path, 4096).decode(errors="replace")):
            raise UsageError(f"tfbuild did not write {path}", "name another folder with -o")


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _escaped(text: str) -> str:
    plain = re.sub(
        r"[\\`*\[\]|!~#@$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())[:400]
    )
    return html.escape(plain, quote=False)
