"""The toolkit's minor follows the runtime that the requirements pin."""

import pytest

from support import answers, make_wheel, members, returning

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cuda-minor")]

BUILD = "module demo.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -Wl,--no-as-needed -lcudart"
FILES = {"demo.c": returning("CUDART_VERSION", "#include <cuda_runtime_api.h>")}


@pytest.fixture
def user(project, tmp_path):
    """`framework` pins CUDA 13.0 as PyTorch does; an older one has no CUDA."""
    links = tmp_path / "links"
    make_wheel(links, name="framework", version="2.0", requires=["cuda-toolkit[cudart]==13.0.2"])
    make_wheel(links, name="framework", version="1.0")

    def make(table="", script="", **options):
        settings = f'py = "3.11"\ncuda = "13"\nfind-links = ["{links}"]'
        return project(f"{BUILD}\n{script}", settings, FILES, project=table, **options)

    return make


def test_a_build_requirements_minor_is_locked_and_rebuilt_with(user):
    demo = user('dependencies = ["framework"]', requires=["framework"])
    demo.tfbuild("lock")
    assert b"cuda 13.2" not in demo.files("requirements")["toolchain.lock"]
    run = demo.wheel("--locked", answers(13000))
    assert run.target["cuda"] == "13.0" and "warning" not in run.stderr
    assert b"nvidia" not in members(demo.wheels()[0])["demo-1.0.dist-info/METADATA"]
    assert demo.wheel("--locked", "--offline").target["build"]["reused"]
    assert "same bytes" in demo.tfbuild("rebuild", "wheelhouse").stdout


def test_a_dependency_that_only_the_build_declares_is_followed_too(user):
    demo = user('dynamic = ["dependencies"]', "echo framework > /tmp/requires")
    run = demo.wheel(answers(13000))
    assert "using CUDA 13.0, as nvidia-cuda-runtime==13.0.96 is required by framework" in run.stderr


def test_a_runtime_that_is_not_pinned_leaves_the_default(user):
    demo = user('dependencies = ["nvidia-cuda-runtime>=13"]')
    assert demo.wheel(answers(13020)).target["cuda"] == "13"


def test_an_explicit_minor_that_conflicts_is_refused_before_compiling(user):
    demo = user('dependencies = ["framework"]')
    run = demo.wheel("--cuda=13.2", status=2)
    assert "pass --cuda 13.0" in run.stderr and run.target["stages"] == []
    demo.wheel("--cuda=13.2", "--waive=cuda-runtime", "--no-test")


def test_another_major_among_the_build_requirements_gets_a_warning(user):
    run = user(requires=["framework"]).wheel("--cuda=12", "--no-test")
    assert "building with CUDA 12, but nvidia-cuda-runtime==13.0.96" in run.stderr
