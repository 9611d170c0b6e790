"""The layers that roots are composed of, for one host."""

from collections.abc import Callable
from dataclasses import dataclass

from tfbuild.platforms import Platform, Python
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.packages import Package, PackageSet
from tfbuild.toolchain.recipes import cuda, prefixes, python, system
from tfbuild.toolchain.root import Builder, Layer, Root
from tfbuild.wheels.policy import build_policy

_BASE_ENV = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "USER": "builder",
    "SHELL": "/bin/bash",
}


@dataclass(frozen=True)
class Layers:
    host: str
    pins: Callable[[PackageSet], tuple[Package, ...]]

    def _of(self, *wanted: PackageSet) -> dict[str, tuple[Package, ...]]:
        return {each.name: self.pins(each) for each in wanted}

    def sandbox(self) -> Layer:
        return Layer("sandbox", "/opt/sandbox", self._of(sets.sandbox(self.host)))

    def shell(self) -> Layer:
        return Layer("shell", paths.TOOLS, self._of(sets.shell(self.host)), prefixes.tools)

    def tools(self) -> Layer:
        return Layer("tools", paths.TOOLS, self._of(sets.tools(self.host)), prefixes.tools)

    def emulator(self) -> Layer:
        packages = self._of(sets.emulator(self.host))
        return Layer("emulator", paths.EMULATOR, packages, prefixes.emulator)

    def etc(self, emulated: bool) -> Layer:
        return Layer("etc-foreign" if emulated else "etc", "/etc", {}, system.etc, (emulated,))

    def system(self, platform: Platform) -> Layer:
        name, packages = f"system-{platform.tag}", self._of(sets.system(platform))
        options = (platform, platform.arch == self.host)
        return Layer(name, paths.system(platform), packages, system.system, options)

    def gcc(self, version: str, platform: Platform) -> Layer:
        name, packages = f"gcc-{platform.arch}", self._of(sets.gcc(version, platform, self.host))
        return Layer(name, paths.gcc(platform.arch), packages, prefixes.gcc, (platform,))

    def python(self, version: Python, arch: str) -> Layer:
        name, path = f"python-{version.abi}-{arch}", paths.python(version, arch)
        native = () if arch == self.host else (self.python(version, self.host),)
        packages = self._of(sets.python(version, arch))
        return Layer(name, path, packages, python.python, (version, path), native)

    def cuda(self, version: str, components: tuple[str, ...], arch: str) -> Layer:
        wanted = (
            sets.cuda_compiler(version, self.host),
            sets.cuda_libraries(version, components, arch),
        )
        options = (arch, self.host, components)
        return Layer(f"cuda-{arch}", paths.CUDA, self._of(*wanted), cuda.toolkit, options)

    def libraries(self, role: str, specs: tuple[str, ...], platform: Platform) -> Layer:
        packages = self._of(sets.chosen(role, specs, platform))
        return Layer("libraries", paths.LIBRARIES, packages, prefixes.libraries)

    def programs(self, role: str, specs: tuple[str, ...], glibc: str) -> Layer:
        packages = self._of(sets.chosen(role, specs, Platform(self.host, glibc)))
        return Layer("programs", paths.CHOSEN_TOOLS, packages)

    def devtoolset(self, gcc: str, platform: Platform) -> Layer:
        arguments = (
            platform.arch,
            self.host,
            platform.glibc,
            *sorted(build_policy(platform).versions),
        )
        builder = Builder("devtoolset.sh", arguments, self._builder_root(gcc, platform))
        return Layer("devtoolset", paths.DEVTOOLSET, builder=builder)

    def foreign(self, gcc: str, platform: Platform) -> Layer:
        builder = Builder(
            "foreign.sh", (platform.arch, self.host), self._builder_root(gcc, platform)
        )
        return Layer("foreign", paths.FOREIGN, builder=builder)

    def driver_stub(self, gcc: str, platform: Platform, toolkit: Layer) -> Layer:
        root = self._builder_root(gcc, platform, toolkit)
        return Layer(
            "driver-stub", paths.DRIVER, builder=Builder("driver.sh", (platform.arch,), root)
        )

    def patchelf(self, gcc: str, platform: Platform) -> Layer:
        """Compiled for the images. The sandbox has the same version from conda-forge."""
        native = platform if platform.arch == self.host else Platform(self.host, sets.TOOLS_GLIBC)
        packages = {"patchelf source": (sets.PATCHELF_SOURCE,)}
        source = Layer(
            "patchelf-source", "/opt/patchelf-source", packages, prefixes.patchelf_source
        )
        root = self._builder_root(gcc, platform, self.devtoolset(gcc, native), source)
        builder = Builder("patchelf.sh", (sets.PATCHELF_VERSION, platform.arch, self.host), root)
        return Layer("patchelf", "/opt/patchelf", builder=builder)

    def _builder_root(self, gcc: str, platform: Platform, *more: Layer) -> Root:
        compilers = [self.gcc(gcc, platform)]
        if platform.arch != self.host:
            compilers.append(self.gcc(gcc, Platform(self.host, sets.TOOLS_GLIBC)))
        native = sets.tools_platform(self.host, platform.glibc)
        layers = (self.system(native), self.tools(), *compilers, *more)
        return Root("builder", layers, links(native, native, native), base_env("/usr/bin"))


def base_env(*path: str) -> dict[str, str]:
    return _BASE_ENV | {"PATH": ":".join(path)}


def links(native: Platform, target: Platform, locale: Platform) -> dict[str, str]:
    """Each loader searches /lib64 and /usr/lib64, and passes over the other's libraries."""
    result = {
        "/bin": f"{paths.TOOLS}/bin",
        "/usr/bin": f"{paths.TOOLS}/bin",
        "/lib64": f"{paths.system(native)}/lib64",
        "/usr/lib64": f"{paths.system(target)}/lib64",
        "/usr/lib/locale": f"{paths.system(locale)}/locale",
        "/usr/share/zoneinfo": f"{paths.system(native)}/zoneinfo",
        "/var/tmp": "/tmp",
    }
    if target.arch == "aarch64":
        result["/lib/ld-linux-aarch64.so.1"] = f"{paths.system(target)}/lib64/ld-linux-aarch64.so.1"
    return result
