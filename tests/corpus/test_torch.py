"""A real PyTorch extension's variants. Run by `make corpus`; it downloads about 8 GB."""

import pytest

from real import TORCH, unpacked
from support import tfbuild
from tfbuild.wheels.wheel import read_metadata

# A test each, so that the cache is pruned between them: together they would take 20 GB.
TARGETS = {
    "torch29": [("x86_64", "12.8", "2.9.1", "2.9.1")],
    "torch211": [("x86_64", "13.0", "2.11.0", "2.11.0"), ("aarch64", "13.0", "2.11.0", "2.11.0")],
}


@pytest.mark.parametrize("variant", TARGETS)
@pytest.mark.parametrize("name", TORCH)
def test_a_variant_is_locked_built_and_tested_with_its_own_torch(name, variant, tmp_path):
    source = unpacked(name, tmp_path / "source")
    with (source / "pyproject.toml").open("a") as pyproject:
        pyproject.write("\n" + TORCH[name]["settings"].replace("VARIANT", variant))
    tfbuild("lock", cwd=source)
    targets = tfbuild("wheel", "--locked", "--json", cwd=source).json["targets"]

    def torch_of(stage):
        return next(pin["version"] for pin in stage["requirements"] if pin["name"] == "torch")

    assert [
        (each["arch"], each["cuda"], torch_of(each["build"]), torch_of(each["tests"]))
        for each in targets
    ] == TARGETS[variant]
    for target in targets:
        build = target["build"]
        print(target["id"], build["size"], target["stages"], target["tests"]["cases"])
        assert target["tests"]["cases"] == {"passed": 1}
        assert build["bundled"] == []
        assert ("sm_110" in build["gpu_architectures"]) == (target["arch"] == "aarch64")
        # Its own metadata says torch>=1.5.
        requires = read_metadata(source / "wheelhouse" / target["wheel"]).get_all("Requires-Dist")
        assert f"torch>=1.5,~={torch_of(build)}" in requires and build["findings"] == []
