"""JUnit files: the little of them that reports need."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from rich import filesize

from tfbuild.files import write_atomically
from tfbuild.util import events
from tfbuild.util.redaction import redact
from tfbuild.util.trees import remove

MAX_BYTES = 100 * 10**6
# The element that marks each outcome but a pass. flakyFailure is Maven Surefire's.
_ELEMENTS = {"failed": "failure", "skipped": "skipped", "flaky": "flakyFailure"}
_OUTCOMES = {element: outcome for outcome, element in _ELEMENTS.items()} | {"error": "failed"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One test, and how it ended."""

    group: str
    name: str
    outcome: str = "passed"
    message: str = ""
    detail: str = ""
    seconds: str = "0"


def read(path: Path) -> list[Case]:
    """The exit status decides whether tests passed, so an unreadable file only means no detail."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {filesize.decimal(MAX_BYTES)}")
        elements = ElementTree.parse(path).iter("testcase")
    except FileNotFoundError:
        return []
    except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:
        events.warn(f"cannot read the tests' JUnit file, so no test is named: {error}")
        return []
    cases = []
    for element in elements:
        case = Case(
            element.get("classname", ""), element.get("name", ""), seconds=element.get("time", "0")
        )
        for child in element:
            if child.tag in _OUTCOMES and case.outcome != "failed":
                case = replace(
                    case,
                    outcome=_OUTCOMES[child.tag],
                    message=child.get("message", ""),
                    detail=child.text or "",
                )
        cases.append(case)
    return cases


def take(path: Path) -> list[Case]:
    """Reads and removes what a test runner wrote."""
    cases = read(path)
    remove(path)
    return [
        replace(
            case,
            group=redact(case.group),
            name=redact(case.name),
            message=redact(case.message),
            detail=redact(case.detail),
        )
        for case in cases
    ]


def after_retries(attempts: Sequence[list[Case]]) -> list[Case]:
    """The last attempt, with each test that failed earlier and passed now marked as flaky."""
    failed = {
        (case.group, case.name): case
        for cases in attempts[:-1]
        for case in cases
        if case.outcome == "failed"
    }
    return [
        replace(failed[case.group, case.name], outcome="flaky")
        if case.outcome == "passed" and (case.group, case.name) in failed
        else case
        for cases in attempts[-1:]
        for case in cases
    ]


def counts(cases: Sequence[Case]) -> dict[str, int]:
    """How many cases had each outcome."""
    return dict(Counter(case.outcome for case in cases))


def write(path: Path, suites: Mapping[str, Sequence[Case]]) -> None:
    root = ElementTree.Element("testsuites")
    for name, cases in suites.items():
        totals = Counter(case.outcome for case in cases)
        numbers = {"tests": len(cases), "failures": totals["failed"], "skipped": totals["skipped"]}
        suite = ElementTree.SubElement(
            root, "testsuite", {"name": name} | {k: str(v) for k, v in numbers.items()}
        )
        for case in cases:
            element = ElementTree.SubElement(
                suite, "testcase", classname=case.group, name=case.name, time=case.seconds
            )
            if case.outcome in _ELEMENTS:
                ElementTree.SubElement(
                    element, _ELEMENTS[case.outcome], message=case.message
                ).text = case.detail
    write_atomically(path, _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode")) + "\n")
