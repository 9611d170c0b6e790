"""What each CUDA toolkit supports, and how builds learn which GPUs to compile for."""

from dataclasses import dataclass

from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.platforms import version_tuple

_DEFAULT_MINORS = {"12": "12.9", "13": "13.2"}
# From each version on.
_NEWEST_GCC = {(12, 0): 12, (12, 4): 13, (12, 8): 14, (13, 0): 15}
_ACCEPTS_OUR_CLANG = (13, 1)
_ARCHITECTURES = {
    (12, 0): "50 52 53 60 61 62 70 72 75 80 86 87 89 90",
    (12, 8): "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 101 120",
    (12, 9): "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 101 103 120 121",
    (13, 0): "75 80 86 87 88 89 90 100 103 110 120 121",
}
# Machine code runs on later GPUs of its major version; the last one's PTX serves those to come.
_DEFAULT_ARCHITECTURES = ("70", "75", "80", "90", "100", "120")
_ONLY_ON_ARM = ("87", "110")  # Jetson Orin and Thor, which run no other GPU's machine code


@dataclass(frozen=True)
class Toolkit:
    """A CUDA release, and the GPU architectures to compile for."""

    version: str
    architectures: tuple[str, ...]

    @property
    def variables(self) -> dict[str, str]:
        """The architectures, as CMake and PyTorch read them."""
        cmake = []
        torch = []
        for kind, number in (architecture.split("_") for architecture in self.architectures):
            digits = number.rstrip("af")
            cmake.append(number + ("-real" if kind == "sm" else ""))
            dotted = f"{digits[:-1]}.{number[len(digits) - 1 :]}"
            torch.append(dotted + ("" if kind == "sm" else "+PTX"))
        return {
            "CUDAARCHS": ";".join(cmake),
            "TORCH_CUDA_ARCH_LIST": ";".join(torch),
            "FORCE_CUDA": "1",  # many projects otherwise build GPU code only if they see a GPU
        }

    @property
    def nvcc_flags(self) -> tuple[str, ...]:
        flags = []
        for kind, number in (architecture.split("_") for architecture in self.architectures):
            code = f"sm_{number}" if kind == "sm" else f"[sm_{number},compute_{number}]"
            flags.append(f"--generate-code=arch=compute_{number},code={code}")
        return tuple(flags)


def toolkit_of(target: Target) -> Toolkit:
    """The target's toolkit. Refuses a compiler or a GPU that it does not support."""
    version = _DEFAULT_MINORS.get(target.cuda_version, target.cuda_version)
    release = version_tuple(version)
    newest_gcc = _NEWEST_GCC[max(since for since in _NEWEST_GCC if since <= release)]
    if version_tuple(target.settings.gcc)[0] > newest_gcc:
        raise UsageError(
            f"{target.id}: CUDA {version} does not support GCC {target.settings.gcc}",
            f"pass --gcc {newest_gcc}, or choose a newer CUDA",
        )
    if target.uses_clang and release < _ACCEPTS_OUR_CLANG:
        raise UsageError(
            f"{target.id}: CUDA {version} does not support tfbuild's clang",
            "build CUDA variants with gcc (--compiler gcc, and no CC=clang), or pass --cuda 13",
        )
    known = _ARCHITECTURES[max(since for since in _ARCHITECTURES if since <= release)].split()
    supported = known + [each + "a" for each in known if int(each) >= 90]
    supported += [each + "f" for each in known if int(each) >= 100 and release >= (12, 9)]
    for architecture in target.settings.cuda_arch:
        if architecture.partition("_")[2] not in supported:
            raise UsageError(
                f"{target.id}: CUDA {version} does not support {architecture}",
                f"it supports sm_{', sm_'.join(known)}",
            )
    wanted = _DEFAULT_ARCHITECTURES + (_ONLY_ON_ARM if target.platform.arch == "aarch64" else ())
    *older, newest = (each for each in known if each in wanted)
    default = (*(f"sm_{each}" for each in older), f"compute_{newest}")
    return Toolkit(version, target.settings.cuda_arch or default)
