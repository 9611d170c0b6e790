"""`init`, help, completion, the schema, and the manual's examples."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

import tfbuild as package
from support import REPOSITORY, environment, tfbuild, write
from tfbuild.cli import COMMANDS

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(language):
    pattern = rf"^```{language}\n(.*?)^```"
    return [
        (page.name, text)
        for page in PAGES
        for text in re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)
    ]


def test_init_keeps_the_files_bytes_and_changes_nothing_the_second_time(project):
    demo = project(
        files={"tests/test_it.py": "import demo\ndef test_it(): assert demo.answer() == 42"}
    )
    demo.replace("pyproject.toml", "[tool.tfbuild]\n\n", "# the  end")
    original = b"\xef\xbb\xbf" + (demo.folder / "pyproject.toml").read_bytes().replace(
        b"\n", b"\r\n"
    )
    demo.write({"pyproject.toml": original})
    demo.commit()
    said = demo.tfbuild("init", "--py=3.11", "--environment=A=b").stdout
    files = demo.files(".")
    assert files["pyproject.toml"].startswith(original + b"\r\n\r\n[tool.tfbuild]\r\n")
    assert {"toolchain.lock", "x86_64.Dockerfile", "tfbuild-nightly.yml"} <= files.keys()
    assert (
        demo.tfbuild("init").stdout == said.splitlines(keepends=True)[-1]
        and demo.files(".") == files
    )
    assert "1 passed" in demo.tfbuild(*said.split("next: tfbuild ")[1].split(), "--locked").stdout
    demo.tfbuild("generate", "--check")


@pytest.mark.parametrize(
    "command", [*COMMANDS, "image build", "image context", "image push", "image pin", "cache prune"]
)
def test_each_commands_help_has_an_example(command):
    assert f"Example: tfbuild {command}" in tfbuild(*command.split(), "--help").stdout


def test_version_and_completion():
    assert package.__version__ in tfbuild("--version").stdout
    env = {
        "_TFBUILD_COMPLETE": "bash_complete",
        "COMP_WORDS": "tfbuild wheel --test-co",
        "COMP_CWORD": 2,
    }
    assert tfbuild(env=env).stdout == "plain,--test-command\n"


def test_help_loads_no_command():
    code = "import sys, tfbuild.cli as c; c.root.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = (
        subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    )
    assert [name for name in loaded if name.startswith("tfbuild")] == ["tfbuild", "tfbuild.cli"]


def test_the_generated_references_are_current():
    subprocess.run([sys.executable, REPOSITORY / "docs/generate.py", "--check"], check=True)


@pytest.mark.parametrize(("page", "text"), blocks("toml"))
def test_the_manuals_settings_are_valid_and_fit_the_schema(tmp_path, page, text):
    write(tmp_path, {"pyproject.toml": text})
    assert tfbuild("wheel", "--dry-run", cwd=tmp_path).stdout
    schema, table = (
        json.loads((REPOSITORY / "docs/tfbuild.schema.json").read_text()),
        tomllib.loads(text),
    )
    jsonschema.validate(table.get("tool", {}).get("tfbuild", {}), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"locked": "maybe"}, schema)


def test_the_manuals_commands_and_links_exist():
    for _, text in blocks("sh"):
        for command, rest in re.findall(
            r"^tfbuild ((?:image |cache )?[a-z]+)(.*)", text, re.MULTILINE
        ):
            known = tfbuild(*command.split(), "--help").stdout
            assert all(
                flag in known for flag in re.findall(r" (--[\w-]+)", re.split(" -- |#|&&", rest)[0])
            ), rest
    for page in PAGES:
        assert all(
            (page.parent / link).exists()
            for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        )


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


def test_init_finds_setup_pys_test_extra_and_tests_inside_the_package(tmp_path):
    setup = "import setuptools; setuptools.setup(name='pkg', packages=['pkg'], extras_require={'tests': ['six']})"
    write(tmp_path, {"setup.py": setup, "pkg/test_it.py": ""})
    tfbuild("init", "--py=3.11", cwd=tmp_path)
    table = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["tfbuild"]
    assert (table["test-extras"], table["test-command"]) == (
        ["tests"],
        "python -m pytest --pyargs pkg",
    )
    assert "six==" in (tmp_path / "requirements/requirements_lock_3_11.txt").read_text()
