"""The manual's examples, commands and links."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from index_server import answer
from support import REPOSITORY, tfbuild, write
from tfbuild.indexes.defaults import default_indexes
from tfbuild.network import Network

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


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


def follow(guide, folder, after=(), env=None):
    """Writes the files that it and the guides `after` show, and runs its commands in a shell."""
    for page in (*after, guide):
        text = (REPOSITORY / "docs/guides" / page).read_text()
        pattern = r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```"
        write(folder, dict(re.findall(pattern, text, re.MULTILINE | re.DOTALL)))
    session = "".join(text for name, text in blocks("console") if name == guide)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert steps
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **(env or {})}
    for command, shown in steps:
        run = tfbuild("-c", command, program=["bash"], cwd=folder, env=variables)
        printed = without_figures(run.stderr + run.stdout)
        lacking = [line for line in without_figures(shown) if line not in (*printed, "...")]
        assert lacking == [], run.stderr + run.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guide", "after"),
    [
        ("first-wheel.md", ()),
        *(pytest.param(name, (), marks=pytest.mark.long) for name in ("cmake.md", "meson.md")),
        *(
            pytest.param(name, ("first-wheel.md",), marks=pytest.mark.long)
            for name in ("installation.md", "releases.md", "locks.md", "arm64.md", "clang.md")
        ),
    ],
)
def test_a_guides_commands_print_what_it_shows(tmp_path, guide, after):
    follow(guide, tmp_path, after)


@pytest.mark.slow
def test_so_do_those_of_the_migration_guide(tmp_path, index):
    """The index has the project's last release, and leads to the machine's own for the rest."""
    index.add("hello", "0.9", files={}, tag="cp311-cp311-manylinux_2_28_x86_64")
    real = default_indexes(Network())[0].url.rstrip("/")

    def redirect(handler):
        name = handler.path.removeprefix("/simple")
        return not name.startswith("/hello") and answer(handler, 302, Location=real + name)

    index.fault = redirect
    folder = tmp_path / "project"
    follow("migration.md", folder, ["first-wheel.md"], {"TFBUILD_INDEX_URL": f"{index.url}/simple"})
    assert (folder / ".github/workflows/tfbuild-release.yml").is_file()


@pytest.mark.quick
def test_the_site_lists_every_page():
    listed = re.findall(r"- (\S+\.md)$", (REPOSITORY / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(REPOSITORY / "docs" / name for name in listed) == sorted(
        REPOSITORY.glob("docs/**/*.md")
    )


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
