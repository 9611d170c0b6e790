"""The manual's examples, commands and links."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from support import REPOSITORY, environment, tfbuild, write

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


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
    script = "".join(text for _, text in blocks("sh"))
    calls = re.findall(r"^tfbuild ((?:image |cache )?[a-z]+)(.*)", script, re.MULTILINE)
    helps = {name: tfbuild(*name.split(), "--help").stdout for name in dict(calls)}
    for name, rest in calls:
        flags = re.findall(r" (--[\w-]+)", re.split(" -- |#|&&", rest)[0])
        assert all(flag in helps[name] for flag in flags), rest


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_tutorial_works_as_written(tmp_path):
    text = (REPOSITORY / "docs/first-wheel.md").read_text()
    write(
        tmp_path,
        dict(re.findall(r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL)),
    )
    script = "".join(
        text
        for page, text in blocks("sh")
        if page == "first-wheel.md" and "pip install" not in text
    )
    env = environment()
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    shown = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=env, text=True, stdin=subprocess.DEVNULL
    )
    assert "1 passed, emulated" in shown and "same bytes" in shown


def test_the_kernel_librarys_example_runs(tmp_path):
    (code,) = (text for page, text in blocks("python") if page == "tfkernels.md")
    wheel = (
        tmp_path
        / tfbuild("wheel", "--py=3.11", "--json", "-o", tmp_path, cwd=REPOSITORY).target["wheel"]
    )
    assert (
        tfbuild("run", "--wheel", wheel, "python", input=code, cwd=REPOSITORY).stdout == "(3, 2)\n"
    )
