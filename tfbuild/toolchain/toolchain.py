"""A target's two roots: one to build in, and a bare one to test in."""

from dataclasses import dataclass
from functools import cached_property

from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.platforms import Platform, Python
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.cuda import Cuda, cuda_of
from tfbuild.toolchain.layers import Layers, base_env, links
from tfbuild.toolchain.ldconfig import ldconfig
from tfbuild.toolchain.packages import Package, PackageSet
from tfbuild.toolchain.root import Layer, Root

# before-all serves every Python, so it cannot depend on which are being built.
BEFORE_ALL_PYTHON = Python("3.11")


@dataclass(frozen=True)
class Toolchain:
    target: Target
    layers: Layers

    @property
    def emulated(self) -> bool:
        return self.target.platform.arch != self.layers.host

    @cached_property
    def cuda(self) -> Cuda | None:
        return cuda_of(self.target)

    @property
    def gcc(self) -> Layer:
        return self.layers.gcc(self.target.settings.gcc, self.target.platform)

    @property
    def native_python(self) -> Layer:
        return self.layers.python(self.target.python, self.layers.host)

    @property
    def target_python(self) -> Layer:
        return self.layers.python(self.target.python, self.target.platform.arch)

    @property
    def libraries(self) -> Layer | None:
        specs = self.target.settings.library
        return self.layers.libraries("library", specs, self.target.platform) if specs else None

    @property
    def toolkit(self) -> Layer | None:
        components, arch = self.target.settings.cuda_library, self.target.platform.arch
        return self.layers.cuda(self.cuda.version, components, arch) if self.cuda else None

    @property
    def driver_stub(self) -> Layer | None:
        gcc, toolkit = self.target.settings.gcc, self.toolkit
        return self.layers.driver_stub(gcc, self.target.platform, toolkit) if toolkit else None

    @cached_property
    def build_root(self) -> Root:
        return self._build_root(self.native_python, self.target_python)

    @cached_property
    def before_all_root(self) -> Root:
        return self._build_root(self.layers.python(BEFORE_ALL_PYTHON, self.layers.host))

    def _build_root(self, *pythons: Layer) -> Root:
        layers, platform, settings = self.layers, self.target.platform, self.target.settings
        native = sets.tools_platform(layers.host, platform.glibc)
        foreign = sets.tools_platform(platform.arch, platform.glibc)
        parts = (
            *self._foundation(native, foreign),
            layers.tools(),
            self.gcc,
            layers.devtoolset(settings.gcc, platform),
            self.toolkit,
            self.driver_stub,
            *pythons,
            self.libraries,
            layers.programs("tool", settings.tool, native.glibc) if settings.tool else None,
        )
        headers = {"/usr/include": f"{paths.sysroot(platform)}/usr/include"}
        env = self._build_env(native, pythons[-1])
        return Root(
            "build", _distinct(parts), links(native, foreign, native) | headers, env, self.target
        )

    def _build_env(self, native: Platform, python: Layer) -> dict[str, str]:
        toolkit = [paths.CUDA] if self.cuda else []
        prefixes = (paths.PREFIX, paths.LIBRARIES)
        programs = (
            paths.VENV,
            *toolkit,
            paths.DEVTOOLSET,
            paths.PREFIX,
            paths.CHOSEN_TOOLS,
            "/usr",
        )
        rest = (paths.LIBRARIES, python.path, paths.system(native))
        env = base_env(*(f"{prefix}/bin" for prefix in (*programs, *rest))) | self._emulator_env()
        env |= {
            "CC": "gcc",
            "CXX": "g++",
            "CMAKE_PREFIX_PATH": ":".join(prefixes),
            "CMAKE_LIBRARY_PATH": f"{paths.sysroot(self.target.platform)}/usr/lib64",
            "PKG_CONFIG_LIBDIR": ":".join(
                f"{prefix}/{folder}/pkgconfig"
                for prefix in prefixes
                for folder in ("lib", "lib64", "share")
            ),
            # The launcher caches; a project's own ccache in front of it would not see its flags.
            "CCACHE_DISABLE": "1",
            "PYTHONHASHSEED": "0",
        }
        if self.cuda:
            env |= dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), paths.CUDA)
            env |= {"CUDACXX": f"{paths.CUDA}/bin/nvcc", "TFBUILD_CUDA_VERSION": self.cuda.version}
            env |= self.cuda.variables
        return env

    @cached_property
    def test_root(self) -> Root:
        layers, platform, settings = self.layers, self.target.platform, self.target.settings
        native = sets.tools_platform(layers.host, platform.glibc) if self.emulated else platform
        # glibc 2.17 cannot read later locale files, and only a native localedef makes its own.
        locale = Platform(layers.host, "2.17") if platform.glibc == "2.17" else native
        libraries, tools = settings.test_library, settings.test_tool
        parts = (
            *self._foundation(native, platform),
            layers.system(locale),
            layers.shell(),
            self.target_python,
            layers.libraries("test-library", libraries, platform) if libraries else None,
            layers.programs("test-tool", tools, native.glibc) if tools else None,
        )
        programs = (paths.VENV, paths.CHOSEN_TOOLS, "/usr", paths.system(native))
        env = base_env(*(f"{prefix}/bin" for prefix in programs)) | self._emulator_env()
        if libraries:
            env["LD_LIBRARY_PATH"] = f"{paths.LIBRARIES}/lib"
        return Root("test", _distinct(parts), links(native, platform, locale), env, self.target)

    def _foundation(self, native: Platform, target: Platform) -> list[Layer]:
        layers = self.layers
        parts = [layers.etc(self.emulated), layers.system(native), layers.system(target)]
        parts.append(ldconfig(target.arch))
        if self.emulated:
            parts += [
                layers.emulator(),
                layers.foreign(self.target.settings.gcc, self.target.platform),
            ]
        return parts

    def _emulator_env(self) -> dict[str, str]:
        return {"TFBUILD_EMULATED_CPU": self.target.settings.emulated_cpu} if self.emulated else {}


def check_buildable(target: Target, host: str) -> None:
    """Refuses, before anything is fetched, what no toolchain can do."""
    if host == "aarch64" and target.platform.arch != host:
        raise UsageError(f"{target.id} cannot be built on an ARM64 machine", "use an x86_64 one")
    cuda_of(target)


def package_sets(target: Target, host: str) -> list[PackageSet]:
    """Every set that building and testing the target needs. Solves nothing."""
    asked: dict[str, PackageSet] = {}

    def note(wanted: PackageSet) -> tuple[Package, ...]:
        asked[wanted.name] = wanted
        return ()

    toolchain = Toolchain(target, Layers(host, note))
    roots = [toolchain.build_root, toolchain.test_root]
    roots += [toolchain.before_all_root] if target.settings.before_all else []
    return [
        sets.sandbox(host),
        *(asked[name] for name in dict.fromkeys(n for r in roots for n in r.pins())),
    ]


def _distinct(layers: tuple[Layer | None, ...]) -> tuple[Layer, ...]:
    return tuple({layer.path: layer for layer in layers if layer}.values())
