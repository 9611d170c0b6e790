"""Images and the Docker executor, on a real engine and a real registry."""

import shutil
import signal
import subprocess
import time

import docker
import pytest

from crate_server import BUILD, rust_files
from servers import image_registry, wait_until
from support import (
    TFBUILD,
    Project,
    answers,
    environment,
    hear_interrupts,
    module,
    require,
    returning,
)
from tfbuild.cache import default_root
from tfbuild.util.trees import remove

pytestmark = pytest.mark.docker


@pytest.fixture
def client(engine):
    return docker.DockerClient(engine["DOCKER_HOST"])


@pytest.fixture
def new_runner(tmp_path):
    """The variables of a machine that has made no layer yet. It borrows the tests' downloads."""
    cache = tmp_path / "new-cache"
    cache.mkdir()
    (cache / "pruned").touch()
    (default_root() / "downloads").mkdir(parents=True, exist_ok=True)
    (cache / "downloads").symlink_to(default_root() / "downloads")
    yield {"TFBUILD_CACHE_DIR": cache}
    remove(cache)


def test_both_executors_give_the_same_bytes(project, engine, client, new_runner, tmp_path):
    """C++ needs the devtoolset, and the bundled libgomp needs patchelf; images build both anew."""
    source = returning("threads()", "int threads(void);")
    threads = '#include <omp.h>\n#include <string>\nextern "C" int threads() { return std::stoi("41") + omp_get_num_threads(); }'
    script = "g++ -fPIC -c threads.cpp; module demo.c threads.o -lstdc++ -fopenmp"
    demo = project(script, files={"demo.c": source, "threads.cpp": threads})
    flags = ("--arch=x86_64,aarch64", "--no-cache", answers(42))
    sandbox = demo.wheel(*flags, "--executor=sandbox").json
    # No other test builds these images, so the first run has only mounted layers.
    env = engine | {"TFBUILD_IMAGE_REPOSITORY": "same-bytes"}
    mounted = demo.wheel(*flags, "--executor=docker", env=env).json
    assert not client.images.list("same-bytes")
    demo.tfbuild("image", "build", "--py=3.11", flags[0], env=env)
    start = time.time()
    in_images = demo.wheel(*flags, "--executor=docker", env=env | new_runner).json
    created = client.events(start, time.time(), {"event": "create"}, decode=True)
    assert {each["from"].partition(":")[0] for each in created} == {"same-bytes"}
    for container in (mounted, in_images):
        assert container["executor"] == "docker"
        assert all(each["build"]["bundled"] for each in container["targets"])
        assert [each["sha256"] for each in container["targets"]] == [
            each["sha256"] for each in sandbox["targets"]
        ]
    # The older tag is tried outside the images, with the emulator's helper copied from one.
    plain = Project(tmp_path / "plain")
    run = plain.wheel("--arch=aarch64", "--no-cache", "--executor=docker", env=env | new_runner)
    assert "manylinux_2_17_aarch64" in run.target["wheel"]


@pytest.mark.long
def test_musl_gives_the_same_bytes_in_its_image(project, engine):
    demo = project(settings='libc = "musl"')
    flags = ("--no-cache", answers(42))
    sandbox = demo.wheel(*flags, "--executor=sandbox").target
    env = engine | {"TFBUILD_IMAGE_REPOSITORY": "musl"}
    assert "x86_64-musl" in demo.tfbuild("image", "build", "--py=3.11", env=env).stdout
    assert demo.wheel(*flags, "--executor=docker", env=env).target["sha256"] == sandbox["sha256"]


def test_a_container_is_isolated(project, engine):
    script = """
        test "$(ls /sys/class/net)" = lo; test "$(id -u)" = "$CALLER"; test -z "$DOCKER_HOST"
        if touch /x /opt/tools/x 2>/dev/null; then exit 1; fi
        module demo.c
    """
    demo = project(script, 'executor = "docker"\nenvironment.CALLER = 0')
    assert demo.wheel("--test-command=! command -v gcc", env=engine).target["status"] == "passed"


def test_a_container_gets_the_projects_libraries(project, engine):
    demo = project(
        "module demo.c -Wl,--no-as-needed -lyaml", 'executor = "docker"\nlibrary = "yaml"'
    )
    assert len(demo.wheel(env=engine).target["build"]["bundled"]) == 1


def test_run_joins_the_standard_streams_to_a_container(project, engine):
    script = "#" * 500_000 + "\necho o; echo e >&2; exit 3"  # more than a socket's buffer holds
    command = ("run", "--py=3.11", "--executor=docker", "bash")
    run = project().tfbuild(*command, input=script, env=engine, status=3)
    assert run.stdout == "o\n" and run.stderr.endswith("e\n")


def test_an_image_has_the_patchelf_that_it_compiled(project, engine):
    command = ("run", "--py=3.11", "--executor=docker", "realpath", "/usr/bin/patchelf")
    demo = project()
    demo.tfbuild("image", "build", "--py=3.11", env=engine)
    assert demo.tfbuild(*command, env=engine).stdout == "/opt/patchelf/bin/patchelf\n"


def test_a_container_has_the_repository_above_the_project_and_a_time_limit(engine, tmp_path):
    inner = Project(tmp_path / "inner", "cat ../above; module demo.c", 'executor = "docker"')
    (tmp_path / "above").write_text("")
    inner.git("init", "-q", "..")
    inner.git("add", "-A")
    run = inner.wheel("--timeout=15", "--test-command=sleep 600", env=engine, status=1)
    assert run.target["failure"]["message"] == "the test command timed out after 15 s"


def test_a_hook_that_retries_a_download_for_ever_is_stopped(project, engine):
    hook = "--before-build=until curl https://example.invalid/a.tgz; do sleep 0.1; done"
    run = project().wheel(hook, "--executor=docker", env=engine, status=1)
    assert "was stopped after curl failed three times" in run.stderr


@pytest.mark.long
def test_plain_docker_build_works_on_the_context(project, engine, tmp_path):
    demo = project(settings='py = "3.11"')
    demo.tfbuild("generate", "containers")
    demo.tfbuild("image", "context", tmp_path / "context", umask=0o077)
    in_context = (tmp_path / "context/Dockerfile").read_bytes().splitlines()
    generated = demo.files("containers")["x86_64.Dockerfile"].splitlines()
    assert in_context[1:] == generated[1:]  # the generated one begins with its checksum
    env = environment(**engine, DOCKER_BUILDKIT=0)
    subprocess.run(
        ["docker", "build", "-qt", "plain", "--network=none", tmp_path / "context"],
        env=env,
        check=True,
    )
    script = "echo 'int main() { throw 1; }' | g++ -xc++ - -o /dev/shm/a && python3 -V"
    command = [
        "docker",
        "run",
        "--rm",
        "--network=none",
        "--user=1234",
        "--tmpfs=/tmp",
        "plain",
        "sh",
        "-c",
        script,
    ]
    assert subprocess.check_output(command, env=env, text=True).startswith("Python 3.11")
    shutil.rmtree(tmp_path / "context")


def test_images_are_built_once_pushed_pinned_and_then_pulled(project, engine, client, tmp_path):
    require(shutil.which("docker-registry"), "Debian's docker-registry is not installed")
    with image_registry(tmp_path) as registry:
        demo = project(settings=f'py = "3.11"\nimage-repository = "{registry}/builders"')
        names = demo.tfbuild("image", "build", env=engine).stdout.split()
        assert "build image" not in demo.tfbuild("image", "build", env=engine).stderr
        assert "image push" in demo.tfbuild("image", "pin", env=engine, status=1).stderr
        assert not (demo.folder / "containers").exists()
        demo.tfbuild("image", "push", env=engine)
        pinned = demo.tfbuild("image", "pin", env=engine).stdout.split()
        before = demo.files("containers")
        demo.tfbuild("image", "pin", "--glibc=2.17", env=engine, status=1)
        assert demo.files("containers") == before and all(
            each.encode() in before["images.lock"] for each in pinned
        )
        for name in names:
            client.images.remove(name)
        run = demo.wheel("--executor=docker", answers(42), env=engine)
        assert run.stderr.count(": pull") == 2 and "build image" not in run.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_tfbuild_removes_its_own_containers_and_no_others(project, engine, client, ending):
    demo = project("sleep 600", 'py = "3.11"\nexecutor = "docker"')
    image = demo.tfbuild("image", "build", env=engine).stdout.split()[0]
    others = [
        client.containers.create(image, labels=each)
        for each in ({}, {"tfbuild.owner": "1@elsewhere", "tfbuild.run": "/gone"})
    ]
    with subprocess.Popen(
        [*TFBUILD, "wheel"], cwd=demo.folder, env=environment(**engine), preexec_fn=hear_interrupts
    ) as process:
        wait_until(lambda: client.api.containers())
        assert demo.tfbuild("image", "clean", env=engine).stdout == "removed 0 containers\n"
        process.send_signal(ending)
    wait_until(lambda: not client.api.containers(), 30)
    if ending == signal.SIGKILL:
        assert demo.tfbuild("image", "clean", env=engine).stdout == "removed 1 containers\n"
    # tfbuild exits soon after Ctrl-C, and a busy engine may still be removing the container then.
    kept = {container.id for container in others}
    wait_until(lambda: {listed["Id"] for listed in client.api.containers(all=True)} == kept, 60)
    for each in others:
        each.remove()


def test_auto_picks_docker_where_the_sandbox_is_denied(project, engine, bubblewrap):
    run = project().wheel(program=[*bubblewrap, "--disable-userns", *TFBUILD], env=engine)
    assert (run.json["executor"], run.target["status"]) == ("docker", "passed")


def test_a_cross_build_compiles_a_requirement_for_both_machines(project, engine):
    demo = project('module demo.c; python -c "import a"', requires=["a @ ./a"])
    Project(demo.folder / "a", "module a.c", files={"a.c": module(name="a")}, name="a")
    run = demo.wheel("--arch=aarch64", "--executor=docker", env=engine)
    assert run.target["status"] == "passed"


def test_rust_gives_the_same_bytes_in_a_container(project, engine, registry):
    registry.publish("number")
    demo = project(BUILD, files=rust_files("number::N", 'number = "1"') | registry.lock())
    flags, env = ("--no-cache", answers(42)), registry.env | engine
    sandbox = demo.wheel(*flags, "--executor=sandbox", env=env).target
    assert demo.wheel(*flags, "--executor=docker", env=env).target["sha256"] == sandbox["sha256"]


def test_downloads_are_recorded_and_replayed_in_a_container(project, engine, site):
    site.put("a.h", "#define A 40")
    site.commit("b", "#define B 2")
    script = f"curl -fsO {site.https}/a.h; git clone -q {site.http}/git/b; module demo.c"
    source = returning("A + B", '#include "a.h"\n#include "b/number.h"')
    demo, flags = project(script, 'py = "3.11"', {"demo.c": source}), ("--no-cache", answers(42))
    demo.tfbuild("lock", "--record", "--executor=docker", env=engine | site.env)
    site.stop()
    sandbox = demo.wheel(*flags, "--executor=sandbox").target
    assert demo.wheel(*flags, "--executor=docker", env=engine).target["sha256"] == sandbox["sha256"]
