"""The manual's examples, commands and links."""

import json
import re
import subprocess
import sys
import tomllib

import jsonschema
import pytest

from support import REPOSITORY, tfbuild, write

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])


def blocks(language):
    pattern = rf"^```{language}\n(.*?)^```"
    return [
        (page.name, text)
        for page in PAGES
        for text in re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)
    ]


@pytest.mark.quick
def test_the_generated_references_are_current():
    subprocess.run([sys.executable, REPOSITORY / "docs/generate.py", "--check"], check=True)


@pytest.mark.parametrize(("page", "text"), blocks("toml"))
def test_the_manuals_settings_are_valid_and_fit_the_schema(tmp_path, page, text):
    write(tmp_path, {"pyproject.toml": text})
    assert tfbuild("wheel", "--dry-run", cwd=tmp_path).stdout
    schema = json.loads((REPOSITORY / "docs/tfbuild.schema.json").read_text())
    table = tomllib.loads(text)
    jsonschema.validate(table.get("tool", {}).get("tfbuild", {}), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"locked": "maybe"}, schema)


@pytest.mark.quick
def test_the_manuals_commands_have_the_flags_that_it_shows():
    script = "".join(text for _, text in blocks("(?:sh|console)"))
    calls = re.findall(r"^(?:\$ )?tfbuild ((?:image |cache )?[a-z]+)(.*)", script, re.MULTILINE)
    helps = {name: tfbuild(*name.split(), "--help").stdout for name in dict(calls)}
    for name, rest in calls:
        flags = re.findall(r" (--[\w-]+)", re.split(" -- |#|&&", rest)[0])
        assert all(flag in helps[name] for flag in flags), rest


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"[^[]\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        assert not anchor or anchor in anchors(linked), f"{name}#{anchor}"


def without_figures(text):
    """Sizes and times vary, and with them the widths of columns."""
    lines = (re.sub(r"[\d.]+ (kB|s)\b( \(cached\))?", "", line) for line in text.splitlines())
    return [" ".join(line.split()) for line in lines]


@pytest.mark.parametrize(
    ("files", "page"),
    [
        pytest.param("first-wheel.md", "first-wheel.md", marks=pytest.mark.slow),
        pytest.param("first-wheel.md", "releases.md", marks=pytest.mark.slow),
        pytest.param("cmake.md", "cmake.md", marks=pytest.mark.slow),
        pytest.param("meson.md", "meson.md", marks=[pytest.mark.slow, pytest.mark.long]),
    ],
)
def test_a_pages_commands_print_what_it_shows(tmp_path, files, page):
    text = (REPOSITORY / "docs" / files).read_text()
    pattern = r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```"
    write(tmp_path, dict(re.findall(pattern, text, re.MULTILINE | re.DOTALL)))
    session = "".join(text for name, text in blocks("console") if name == page)
    steps = re.findall(r"^\$ tfbuild (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert steps
    for command, shown in steps:
        run = tfbuild(*command.split(), cwd=tmp_path)
        printed = without_figures(run.stderr + run.stdout)
        assert [line for line in without_figures(shown) if line not in (*printed, "...")] == []


@pytest.mark.slow
@pytest.mark.long
def test_the_kernel_librarys_example_runs(tmp_path):
    (code,) = (text for page, text in blocks("python") if page == "tfkernels.md")
    wheel = (
        tmp_path
        / tfbuild("wheel", "--py=3.11", "--json", "-o", tmp_path, cwd=REPOSITORY).target["wheel"]
    )
    assert (
        tfbuild("run", "--wheel", wheel, "python", input=code, cwd=REPOSITORY).stdout == "(3, 2)\n"
    )
