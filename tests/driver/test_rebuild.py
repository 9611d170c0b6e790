"""`tfbuild rebuild`."""

import json
from types import SimpleNamespace

import pytest

from support import returning, tfbuild, write
from tfbuild.driver.rebuild import find_source


@pytest.fixture
def built(project):
    """A project that was built with a host variable, a flag and a secret, and its manifest."""
    demo = project(
        "module demo.c -DN=$N; echo $N > $OUT/n.txt", files={"demo.c": returning("N + M")}
    )
    demo.commit()
    demo.wheel("--action_env=N", "--copt=-DM=1", "--action_env=API_TOKEN=hunter2", env={"N": 4})
    return demo, demo.output / ".tfbuild/manifest.json"


def test_rebuild_finds_the_inputs_in_the_manifest_but_no_secret(built):
    demo, path = built
    manifest = json.loads(path.read_text())
    assert manifest["format"] == 1
    assert manifest["source"]["commit"] == demo.git("rev-parse", "HEAD").strip()
    assert set(manifest["targets"][0]["toolchain"]) == manifest["toolchain"].keys()
    assert "hunter2" not in path.read_text()


def test_rebuild_gives_the_same_bytes_without_the_cache(built, tmp_path):
    run = tfbuild("rebuild", built[1], cwd=tmp_path, env={"API_TOKEN": "hunter2"})
    assert "same bytes" in run.stdout and ": build" in run.stderr and "warning" not in run.stderr


def test_rebuild_names_what_differs(built, tmp_path):
    demo, path = built
    demo.write({"demo.c": returning("N + M + 1")})
    run = tfbuild("rebuild", path, cwd=tmp_path, status=1)
    assert "demo.cpython-311-x86_64-linux-gnu.so: differs in .text" in run.stdout
    assert "n.txt" not in run.stdout and "the source differs" in run.stderr


@pytest.mark.quick
def test_rebuild_refuses_a_later_format(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    assert "upgrade tfbuild" in tfbuild("rebuild", "manifest.json", cwd=tmp_path, status=2).stderr


def test_a_source_that_has_moved_is_asked_for(project, tmp_path):
    demo = project()
    demo.wheel("--no-test", "-o", tmp_path / "wheels")
    moved = demo.folder.rename(tmp_path / "moved")
    said = tfbuild("rebuild", "wheels", cwd=tmp_path, status=2).stderr
    assert f"source is not at {demo.folder}" in said and "--project" in said
    assert "same bytes" in tfbuild("rebuild", "wheels", "--project", moved, cwd=tmp_path).stdout


@pytest.mark.quick
def test_a_source_is_known_by_its_package_folder(tmp_path):
    write(tmp_path, {"source/python/setup.py": ""})
    target = SimpleNamespace(settings={"package": "python"})
    manifest = SimpleNamespace(source=SimpleNamespace(path="source"), targets=[target])
    assert find_source(manifest, tmp_path) == tmp_path / "source"
