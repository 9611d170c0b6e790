"""A run that is killed or timed out loses only the compiles under way."""

import os
import shutil
import uuid

import pytest

from servers import wait_until
from support import finish, new_name, processes_named, returning
from tfbuild.cache import default_root

FILES = {"core.c": "int core(void) { return 42; }", "demo.c": returning("core()", "int core();")}
SCRIPT = """
    $CC -fPIC -c core.c
    [[ -z $STALL ]] || exec -a $STALL sleep 600
    $CC -fPIC -I$INCLUDE -c demo.c
    module demo.o core.o
"""


@pytest.fixture
def name():
    return new_name()


@pytest.fixture
def demo(project, name):
    return project(SCRIPT, 'py = "3.11"\nno-test = true', FILES, name=name)


def kill_midway(demo, *flags, once=lambda: True):
    word = uuid.uuid4().hex
    client = demo.start(f"--action_env=STALL={word}", *flags)
    wait_until(lambda: processes_named(word) and once())
    client.kill()
    finish(client, -9)


def assert_resumes(demo, *flags):
    build = demo.wheel(*flags).target["build"]
    assert (build["objects_reused"], build["objects_compiled"]) == (1, 1)


def test_with_the_local_cache(demo):
    kill_midway(demo)
    assert_resumes(demo)


def test_on_another_runner_with_a_remote_cache(demo, name, webdav, tmp_path):
    def is_uploaded():
        blobs = (path for path in (tmp_path / "store").rglob("cas/*") if len(path.name) == 64)
        return any(path.read_bytes().count(b'"files"') for path in blobs) and any(
            (tmp_path / "store").rglob("ac/*")
        )

    flag = f"--remote-cache={webdav()}"
    kill_midway(demo, flag, "--remote-cache-upload", once=is_uploaded)
    shutil.rmtree(default_root() / "objects" / name)
    assert_resumes(demo, flag)


def test_after_a_step_has_failed_the_remote_cache_has_its_objects_and_the_earlier_ones(
    demo, name, webdav
):
    flags = (f"--remote-cache={webdav()}", "--remote-cache-upload")
    demo.wheel(*flags)
    demo.write({"core.c": "int core(void) { return 43; }"})
    demo.wheel(*flags, "--action_env=STALL=--no-such-name extra", status=1)
    shutil.rmtree(default_root() / "objects" / name)
    assert demo.wheel(flags[0]).target["build"]["objects_reused"] == 2


@pytest.mark.slow
def test_on_a_cluster_whose_worker_has_gone_too(demo, name, cluster):
    lists = default_root() / "used-objects"
    objects = default_root() / "objects" / name

    def has_come_back():
        names = [path.name for path in objects.glob("*/?/?/*") if path.is_file()]
        saved = b"".join(path.read_bytes() for path in lists.glob("?" * 24))
        return any(os.fsencode(each) in saved for each in names)

    kill_midway(demo, cluster.with_workers("first").flag, once=has_come_back)
    cluster.workers.pop("first").kill()
    assert_resumes(demo, cluster.with_workers("second").flag)
