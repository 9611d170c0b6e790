"""Settings and project facts in, targets out. Pure."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tfbuild.errors import UsageError, nearest
from tfbuild.platforms import (
    CPUS,
    OLDER_GLIBC,
    PYTHONS,
    Platform,
    Python,
    manylinux,
    musllinux,
    parse_target_id,
    target_id,
)
from tfbuild.project.needs import Needs
from tfbuild.settings.config import Config, matches
from tfbuild.settings.model import Settings

_CUDA_VARIANT = re.compile(r"cu(1[23])")
_CHOOSES_CLANG = re.compile(r"""\b(CC|CXX|CMAKE_\w+_COMPILER)=["']?(\w+ |\S*/)?clang\b(?!-[a-z])""")
# The conda-forge packages that bring each of these programs.
_PACKAGES = {
    "rust": r"rust(?![\w-])",
    "fortran": r"gfortran|flang|fortran-compiler",
    "bazel": r"bazel(?![\w-])",
    "clang": r"clang(xx|dev)?(?![a-z]|-[a-z])",
}


@dataclass(frozen=True)
class Target:
    """One wheel to build, with the settings that hold for it."""

    python: Python
    platform: Platform
    variant: str  # "", "torch2", "cu12" or "torch2-cu12"
    cuda: str  # "", "12" or "12.6"
    mark: str  # how the variant shows in the wheel: name, local or none
    settings: Settings
    plain_settings: Settings  # the same without the variant, whose locks it shares if it can
    needs: Needs = Needs()
    cuda_minor: str = ""  # "12.6", if `cuda` is a bare major and the requirements pin that
    has_gcc_runtime: bool = False  # on musl: libstdc++ and its like, which take minutes to make

    @property
    def id(self) -> str:
        return target_id(self.python.abi, self.platform.arch, self.platform.libc.name, self.variant)

    @property
    def family(self) -> tuple[Platform, str]:
        """What targets that differ only in their Python have in common."""
        return self.platform, self.variant

    @property
    def family_name(self) -> str:
        """Such as x86_64-cu12 or musllinux_x86_64: the end of the id."""
        return parse_target_id(self.id)[1]

    @property
    def plain_id(self) -> str:
        """Without the variant, as cibuildwheel has it."""
        return replace(self, variant="").id

    @property
    def cuda_version(self) -> str:
        """A bare major stands for its default minor."""
        return self.cuda_minor or self.cuda

    @property
    def cpu_level(self) -> str:
        """The last `cpu-level` that is for this architecture; empty for the baseline."""
        prefix = self.platform.cpu.level_prefix
        levels = [level for level in self.settings.cpu_level if level.startswith(prefix)]
        return levels[-1] if levels else ""

    @property
    def shares_before_all(self) -> bool:
        """Whether before-all gets the whole project and its work stays, as in cibuildwheel."""
        return bool(self.settings.before_all) and "." in self.settings.before_all_files

    @property
    def is_for_gpu(self) -> bool:
        return bool(self.cuda)

    @property
    def has_fortran(self) -> bool:
        return "fortran" in self.settings.language or self._installs("fortran")

    @property
    def has_clang(self) -> bool:
        """Whether builds can call it. Only `compiler` makes it their default."""
        return self.uses_clang or self._installs("clang")

    @property
    def uses_clang(self) -> bool:
        """Whether `compiler` or a variable such as CC chooses it, and `tool` has no other."""
        settings = self.settings
        if settings.compiler == "clang":
            return True
        texts = [
            f"{name}={value}" for name, value in settings.environment + settings.config_settings
        ]
        texts += settings.action_env
        if "clang" not in self.needs.unlocked:  # then it can only be a branch for another system
            texts += (settings.before_all, settings.before_build)
        return any(map(_CHOOSES_CLANG.search, texts)) and not self._brings("clang")

    @property
    def has_bazel(self) -> bool:
        return brings(self.packages("tool"), "bazel")

    def _installs(self, compiler: str) -> bool:
        """Whether a hook does. In cibuildwheel's container, that lasts for the build."""
        asked = self.needs.before_all.compilers + self.needs.build.compilers
        return compiler in asked and not self._brings(compiler)

    def _brings(self, compiler: str) -> bool:
        return brings(self.settings.tool, compiler)

    @property
    def has_tests(self) -> bool:
        """Whether the project's own code runs in the test root."""
        return bool(self.settings.test_command or self.settings.before_test)

    @property
    def tries_older_tag(self) -> bool:
        has_older = not self.platform.is_musl and self.platform.libc.version != OLDER_GLIBC
        return self.settings.older_tag and has_older

    def packages(self, role: str) -> tuple[str, ...]:
        """The specs of `library`, `tool`, `test-library` or `test-tool`, with the hooks' own."""
        needs = self.needs
        settings = self.settings
        building = needs.before_all + needs.build
        chosen, asked = {
            "library": (settings.library, building.library),
            "tool": (settings.tool, building.tool),
            "test-library": (settings.test_library, needs.test.library),
            # Under cibuildwheel, tests run in the container that before-all has prepared.
            "test-tool": (
                settings.test_tool,
                needs.test.tool + (building.tool if self.has_tests else ()),
            ),
        }[role]
        specs = needs.packages(chosen, asked)
        if settings.bazel:
            return tuple(f"bazel {settings.bazel}.*" if spec == "bazel" else spec for spec in specs)
        return specs

    def without_variant(self) -> "Target":
        """The plain target of the same Python, architecture and libc."""
        platform = _platform(self.platform.arch, self.platform.libc.name, self.plain_settings)
        plain = replace(self, variant="", cuda="", cuda_minor="")
        return replace(plain, platform=platform, settings=self.plain_settings)


def brings(tools: Iterable[str], program: str) -> bool:
    """Whether the `tool` setting has a rust, fortran, clang or bazel."""
    return any(re.match(_PACKAGES[program], spec) for spec in tools)


def plan(config: Config, requires_python: SpecifierSet, host: str) -> list[Target]:
    """The targets that the settings ask for. Raises UsageError if they cannot coexist."""
    targets = list(_targets(config, requires_python, host))
    if not targets:
        raise UsageError(
            f"there is nothing to build (requires-python is {str(requires_python) or 'not set'})",
            "see py, libc, select and skip in `tfbuild config`",
        )
    # A job that builds one of a project's variants marks it as if it built them all.
    variants = {target.variant for target in targets}
    variants |= {_label(*each) for each in _variants(config.as_files_say())}
    targets = [_marked(target, several=len(variants) > 1) for target in targets]
    for target in targets:
        _check_flags(target)
    _check_names(targets)
    return targets


def whole_matrix(config: Config, requires_python: SpecifierSet, host: str) -> list[Target]:
    """The targets that a release needs: this run's, and all that the project's files ask for."""
    configs = (config.as_files_say(), config)
    targets = (target for each in configs for target in _targets(each, requires_python, host))
    return list({target.id: target for target in targets}.values())


def _label(name: str, cuda: str) -> str:
    parts = [name] if name else []
    if cuda:
        parts.append("cu" + cuda.partition(".")[0])
    return "-".join(parts)


def _variants(config: Config) -> list[tuple[str, str]]:
    """Pairs of a variant's name and a CUDA version, either of which may be empty."""
    base = config.resolve()
    variants = []
    for name in base.variant or ("none", *config.variants):
        if cuda_only := _CUDA_VARIANT.fullmatch(name):
            versions = config.resolve(variants=(name,)).cuda
            fitting = [version for version in versions if version.startswith(cuda_only[1])]
            if fitting or base.variant or not base.cuda:
                variants.append(("", next(iter(fitting), cuda_only[1])))
        elif name == "none" or name in config.variants:
            versions = config.resolve(variants=(name,)).cuda or ("none",)
            plain = "" if name == "none" else name
            variants += [(plain, version.removeprefix("none")) for version in versions]
        else:
            hint = nearest(name, config.variants) or f"define [tool.tfbuild.variants.{name}]"
            raise UsageError(f"unknown variant {name}", hint)
    return list(dict.fromkeys(variants))


def _split_variant(label: str, config: Config) -> tuple[str, str]:
    """The variant's name and the CUDA version that a label such as `demo-torch2-cu12` holds."""
    padded = f"-{canonicalize_name(label)}-"
    names = (each for each in config.variants if f"-{canonicalize_name(each)}-" in padded)
    named = [name for name in names if not _CUDA_VARIANT.fullmatch(name)]
    cuda = re.search(f"-{_CUDA_VARIANT.pattern}-", padded)
    return max(named, key=len, default=""), cuda[1] if cuda else ""


def built_for(
    config: Config, python: Python, platform: Platform, label: str, cuda: str | None = None
) -> Target:
    """The target of a finished wheel. `label` holds its variant; `cuda` is given if it is known."""
    name, labelled = _split_variant(label, config)
    version = labelled if cuda is None else cuda
    target = _make_target(config, python, platform.arch, platform.libc.name, name, version)
    return replace(target, platform=platform)


def _make_target(
    config: Config, python: Python, arch: str, libc: str, name: str, cuda: str
) -> Target:
    variant = _label(name, cuda)
    ids = _ids(python, arch, libc, variant)
    settings = config.resolve(ids, (name, _label("", cuda)))
    plain = config.resolve(ids[:1])
    _check_downloads(settings)
    platform = _platform(arch, libc, settings)
    return Target(python, platform, variant, cuda, settings.variant_mark, settings, plain)


def _platform(arch: str, libc: str, settings: Settings) -> Platform:
    return musllinux(arch) if libc == "musl" else manylinux(arch, settings.glibc)


def _ids(python: Python, arch: str, libc: str, variant: str) -> tuple[str, str]:
    """The plain id and the variant's, as a pattern for the first also reaches the second."""
    return target_id(python.abi, arch, libc), target_id(python.abi, arch, libc, variant)


def _targets(config: Config, requires_python: SpecifierSet, host: str) -> Iterator[Target]:
    for name, cuda in _variants(config):
        matrix = config.resolve(variants=(name, _label("", cuda)))
        pythons = _pythons(matrix.py, requires_python)
        for libc, arch, python in product(matrix.libc, matrix.arch or (host,), pythons):
            ids = _ids(python, arch, libc, _label(name, cuda))
            selected = any(matches(matrix.select or "*", each) for each in ids)
            if selected and not any(matches(matrix.skip, each) for each in ids):
                yield _make_target(config, python, arch, libc, name, cuda)


def _pythons(chosen: tuple[str, ...], requires_python: SpecifierSet) -> list[Python]:
    allowed = [name for name in PYTHONS if requires_python.contains(Python(name).version + ".99")]
    for name in chosen:
        if name not in allowed:
            raise UsageError(
                f"the project does not support Python {name}: requires-python is {requires_python}",
                f"choose from {', '.join(allowed)}" if allowed else "widen requires-python",
            )
    return [Python(name) for name in allowed if not chosen or name in chosen]


def _marked(target: Target, several: bool) -> Target:
    if not target.variant:
        return replace(target, mark="none")
    if target.mark == "auto":
        return replace(target, mark="name" if several else "none")
    return target


def _check_flags(target: Target) -> None:
    flags = target.settings.copt + target.settings.linkopt
    for (arch, cpu), flag in product(CPUS.items(), flags):
        if arch != target.platform.arch and re.match(cpu.own_flags, flag):
            raise UsageError(
                f"{target.id}: {flag} is a flag for {arch}",
                f'use cpu-level, or set it in an override with select = "*_{arch}"',
            )


def _check_downloads(settings: Settings) -> None:
    for downloads in (settings.download, settings.test_download):
        if len({download.name for download in downloads}) < len(downloads):
            raise UsageError("two downloads have the same name", "give each its own `name`")


def _check_names(targets: list[Target]) -> None:
    claimed: dict[object, Target] = {}
    for target in targets:
        marking = () if target.mark == "none" else (target.mark, target.variant)
        for key in (target.id, (target.python, target.platform, marking)):
            if (other := claimed.setdefault(key, target)) is not target:
                raise UsageError(
                    f"{other.id} and {target.id} would write the same file name",
                    "set variant-mark to name or local, and give each CUDA minor a named variant",
                )
