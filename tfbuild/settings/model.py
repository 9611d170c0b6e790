"""Every setting, declared once. Flags, keys, variables, schema and reference come from here."""

import re
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal

from tfbuild.platforms import LIBCS
from tfbuild.settings import kinds, values
from tfbuild.settings.kinds import Command, List, Pairs, Scalar, Table
from tfbuild.settings.values import Download

# What a setting bears on. A step gets only those of its own topics.
Topic = Literal["matrix", "build", "check", "test", "lock", "run", "generate"]
# They shape the matrix, but a variant may have its own.
PER_VARIANT = ("py", "arch", "cuda", "variant-mark")


@dataclass(frozen=True)
class Spec:
    """How one setting is named, parsed and described."""

    name: str
    kind: Scalar
    topic: Topic
    help: str
    metavar: str
    default: Any
    accumulates: bool  # over all sources, where others replace
    short: str

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def variable(self) -> str:
        return "TFBUILD_" + self.attribute.upper()

    @property
    def negation(self) -> str:
        """The name of the flag that turns a switch the other way."""
        return self.name[3:] if self.name.startswith("no-") else f"no-{self.name}"

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def is_per_run(self) -> bool:
        """Whether it must be the same for all targets."""
        names = ("lock-dir", "nightly", "date")
        return self.topic in ("matrix", "run", "generate") or self.name in names


def setting(
    topic: Topic,
    kind: Scalar,
    default: Any,
    metavar: str,
    help: str,
    *,
    accumulates: bool = False,
    short: str = "",
) -> Any:
    """Declares a field of Settings."""
    accumulates = accumulates or isinstance(kind, Table)
    return field(
        default=default,
        metadata={"spec": (kind, topic, help, metavar, default, accumulates, short)},
    )


def switch(topic: Topic, help: str, default: bool = False) -> Any:
    """Declares a field of Settings that is true or false."""
    return setting(topic, Scalar(kinds.boolean, ("boolean",)), default, "", help)


_GENERATED = ("containers", "bazelrc", "workflows")
WORKFLOWS = ("presubmit", "release", "nightly", "lock-update")
EXECUTORS = ("sandbox", "docker", "proot")
CI_SYSTEMS = ("github", "gitlab")
OTHER_PLATFORMS = ("macos", "windows", "linux", "musllinux", "android", "ios", "pyodide")
HANDOVER_PLATFORMS = frozenset({"linux", "musllinux"})  # these take a target that tfbuild refuses
_OWN_WORKFLOW = Scalar(values.matching(r"|[\w.-]+\.ya?ml", "a file name in .github/workflows"))
_TEXT = Scalar()
_NUMBER = ("integer", "string")
_NAMES = List(values.name)
_PATTERNS = List(values.pattern, split=str.split)
_PATHS = List(values.inner_path, split=kinds.shell_words, flag_splits=False)
_FLAGS = List(kinds.text, split=kinds.shell_words, flag_splits=False, unique=False)
_CONDA_SPECS = List(split=kinds.specs)
_REQUIREMENTS = List(values.requirement, split=kinds.specs)
_VARIABLES = Table(values.variable, keeps_earlier=True)
_DOWNLOADS = List(values.download, split=str.split)


# fmt: off
@dataclass(frozen=True)
class Settings:
    """The value of every setting, for one target or for a whole run."""
    package: str = setting(
        "matrix", Scalar(values.inner_path), ".", "DIR",
        "The folder of the project that holds the package to build.")
    py: tuple[str, ...] = setting(
        "matrix", List(values.python), (), "VERSIONS",
        "Pythons to build for. Default: every one that requires-python allows.")
    arch: tuple[str, ...] = setting(
        "matrix", List(values.arch), (), "ARCHS",
        "x86_64 or aarch64. Default: this machine's.")
    libc: tuple[str, ...] = setting(
        "matrix", List(values.one_of(*LIBCS)), ("glibc",), "LIBCS",
        "glibc for manylinux wheels, musl for musllinux wheels, or both.")
    cuda: tuple[str, ...] = setting(
        "matrix", List(values.cuda), (), "VERSIONS",
        "none, 12, 13 or a minor such as 12.6. Each makes a variant, cu12 or cu13.")
    variant: tuple[str, ...] = setting(
        "matrix", _NAMES, (), "NAME",
        "Variants to build; none is the plain build. Default: the plain build and every variant.")
    select: tuple[str, ...] = setting(
        "matrix", _PATTERNS, (), "PATTERN", "Plan only targets whose id matches.")
    skip: tuple[str, ...] = setting(
        "matrix", _PATTERNS, (), "PATTERN", "Leave out targets whose id matches.")
    variant_mark: str = setting(
        "matrix", Scalar(values.one_of("auto", "name", "local", "none")), "auto", "HOW",
        "How a variant's wheel is marked: name (demo-cu12), local (1.0+cu12) or none. "
        "auto is name if there are several.")

    glibc: str = setting(
        "build", Scalar(values.glibc, ("string", "number")), "2.28", "VERSION",
        "The oldest glibc that the wheel runs on: 2.17, 2.28 or 2.34.")
    older_tag: bool = switch(
        "build", "Add manylinux_2_17 to a wheel that loads there. Setting glibc turns this off.",
        True)
    gcc: str = setting(
        "build", Scalar(values.gcc, ("string", "number")), "14", "VERSION", "The GCC version.")
    compiler: str = setting(
        "build", Scalar(values.one_of("gcc", "clang")), "gcc", "NAME",
        "gcc or clang, for C and C++. clang links with lld.")
    language: tuple[str, ...] = setting(
        "build", List(values.one_of("rust", "fortran", "none")), (), "NAME",
        "A language beside C and C++: rust, fortran or none. Default: what the project's files "
        "show.")
    rust: str = setting(
        "build", Scalar(values.rust, ("string", "number")), "", "VERSION",
        "The Rust version. Default: that of rust-toolchain.toml, or else the pinned one.")
    bazel: str = setting(
        "build", Scalar(values.bazel, ("string", "number")), "", "VERSION",
        "The version of `--tool bazel`. Default: the major of .bazelversion, or else 7.")
    library: tuple[str, ...] = setting(
        "build", _CONDA_SPECS, (), "SPEC", "A conda-forge library to build against and bundle.")
    tool: tuple[str, ...] = setting(
        "build", _CONDA_SPECS, (), "SPEC", "A conda-forge program that the build runs.")
    build_requires: tuple[str, ...] = setting(
        "build", _REQUIREMENTS, (), "REQ", "A build requirement beside the project's own.")
    download: tuple[Download, ...] = setting(
        "build", _DOWNLOADS, (), "URL#sha256=HASH", "A file or archive to put in {downloads}.")
    include: tuple[str, ...] = setting(
        "build", _PATHS, (), "GLOB", "Files that git ignores and the build needs.")
    before_all: str = setting(
        "build", Command(), "", "CMD",
        "Runs once per architecture and variant, and installs into {prefix}.")
    before_all_files: tuple[str, ...] = setting(
        "build", _PATHS, (), "GLOB",
        "Project files that before-all reads but does not name. With `.` it gets all, and its "
        "work there stays.")
    before_build: str = setting(
        "build", Command(), "", "CMD", "Runs in the project before each build.")
    environment: Pairs = setting(
        "build", _VARIABLES, (), "NAME=VALUE",
        "A variable for builds and tests. $NAME and $(command) expand in the sandbox.")
    environment_pass: tuple[str, ...] = setting(
        "build", List(values.variable), (), "NAME", "A host variable to pass to builds and tests.")
    config_settings: Pairs = setting(
        "build", Table(), (), "KEY=VALUE", "A setting for the build backend.", short="-C")
    copt: tuple[str, ...] = setting(
        "build", _FLAGS, (), "FLAG", "A flag for every C and C++ compilation.", accumulates=True)
    linkopt: tuple[str, ...] = setting(
        "build", _FLAGS, (), "FLAG", "A flag for every link.", accumulates=True)
    action_env: tuple[str, ...] = setting(
        "build", List(values.action_env, split=kinds.shell_words, flag_splits=False, unique=False),
        (), "NAME[=VALUE]",
        "A variable for builds, taken literally. NAME alone passes the host's; =NAME unsets.",
        accumulates=True)
    cpu_level: tuple[str, ...] = setting(
        "build", List(values.cpu_level), (), "LEVEL",
        "A CPU above the baseline, such as x86-64-v3. Each reaches only its own architecture.")
    emulate_build: bool = switch(
        "build", "In a cross build, run the backend on the emulated ARM64 Python.")
    emulated_cpu: str = setting(
        "build", Scalar(values.matching(r"[\w.,=-]+", "a qemu CPU model")), "cortex-a53", "MODEL",
        "The CPU that qemu emulates.")
    cuda_arch: tuple[str, ...] = setting(
        "build", List(values.cuda_arch), (), "ARCH",
        "GPU code to build: sm_90 (machine code), compute_90 or 9.0 (also PTX).")
    cuda_library: tuple[str, ...] = setting(
        "build", _NAMES, (), "NAME", "A shared CUDA library to link, such as cublas or cudart.")
    strip: bool = switch("build", "Strip symbols and debug information.", True)
    debug_symbols: bool = switch(
        "build", "Compile with -g, and keep the symbols in .tfbuild/symbols/ beside the wheels.")
    supplied_by: tuple[str, ...] = setting(
        "build", _NAMES, (), "DIST", "A dependency whose libraries are used, not bundled.")
    nightly: bool = switch("build", "Give the wheel its nightly name and version.")
    date: str = setting(
        "build", Scalar(values.day, _NUMBER), "", "YYYYMMDD",
        "The nightly's date. Default: today in UTC.")
    nightly_name: str = setting(
        "build", _TEXT, "{name}-nightly", "TEMPLATE", "The nightly's name.")
    nightly_version: str = setting(
        "build", _TEXT, "{release}.dev{date}", "TEMPLATE", "The nightly's version.")
    allow_network: bool = switch(
        "build", "Let builds and tests reach the network. It is recorded, and ends reuse.")

    exclude: tuple[str, ...] = setting(
        "check", _PATTERNS, (), "PATTERN", "A library that users have, so it is not bundled.")
    library_path: tuple[str, ...] = setting(
        "check", List(split=lambda line: [line], flag_splits=False), (), "DIR",
        "A folder of the build's root where repair also looks for libraries. {project}, $NAME and "
        "$(command) expand.")
    waive: tuple[str, ...] = setting(
        "check", _NAMES, (), "CHECK", "A check whose findings are recorded but do not fail.")
    max_size: int = setting(
        "check", Scalar(values.size, _NUMBER), 0, "SIZE",
        "The largest wheel allowed. Unset, a wheel over PyPI's 100 MiB gets a warning.")

    no_test: bool = switch("test", "Skip the import test and the test command.")
    test_command: str = setting(
        "test", Command(), "", "CMD", "Tests the wheel. {project}, {package} and {wheel} expand.")
    test_requires: tuple[str, ...] = setting(
        "test", kinds.PipArguments(values.pip_argument, split=kinds.specs), (), "REQ",
        "A requirement of the tests, or an option of pip's such as -r FILE.")
    test_extras: tuple[str, ...] = setting(
        "test", _NAMES, (), "EXTRA", "An extra of the project to install for the tests.")
    test_groups: tuple[str, ...] = setting(
        "test", _NAMES, (), "GROUP", "A dependency group to install for the tests.")
    test_library: tuple[str, ...] = setting(
        "test", _CONDA_SPECS, (), "SPEC", "A conda-forge library for the tests alone.")
    test_tool: tuple[str, ...] = setting(
        "test", _CONDA_SPECS, (), "SPEC", "A conda-forge program for the tests alone.")
    test_download: tuple[Download, ...] = setting(
        "test", _DOWNLOADS, (), "URL#sha256=HASH", "A file or archive for the tests' {downloads}.")
    test_sources: tuple[str, ...] = setting(
        "test", _PATHS, (), "PATH", "Project files to copy to the folder where the tests run.")
    test_environment: Pairs = setting(
        "test", _VARIABLES, (), "NAME=VALUE", "A variable for the tests alone.")
    before_test: str = setting(
        "test", Command(), "", "CMD", "Runs in the test root before the tests.")
    before_import: str = setting(
        "test", _TEXT, "", "STATEMENT", "Python that runs before each module's import test.")
    skip_import: tuple[str, ...] = setting(
        "test", _PATTERNS, (), "PATTERN", "A module that cannot be imported on its own.")
    test_attempts: int = setting(
        "test", Scalar(values.count, _NUMBER), 1, "N",
        "How often to try the test command. A pass on retry is reported as flaky.")

    lock_dir: str = setting(
        "lock", Scalar(values.inner_path), "requirements", "DIR", "Where the locks are.")
    requirements: str = setting(
        "lock", _TEXT, "", "FILE", "More test requirements. Default: requirements.in, if any.")
    resolver: str = setting(
        "lock", Scalar(values.one_of("uv", "pip-tools")), "uv", "NAME", "uv or pip-tools.")
    pre: bool = switch("lock", "Allow pre-releases.")
    exclude_newer: str = setting(
        "lock", Scalar(values.moment), "", "DATE", "Ignore packages published after this moment.")
    index: Pairs = setting(
        "lock", Table(values.name), (), "NAME=URL",
        "An extra index, searched before the default one unless index-for names it.")
    index_for: Pairs = setting(
        "lock", Table(values.name), (), "PACKAGE=NAME", "Take a package from this index alone.")
    find_links: tuple[str, ...] = setting(
        "lock", List(split=kinds.shell_words, flag_splits=False), (), "DIR",
        "A folder or page of wheels and sdists. What it has is taken from there alone.")

    index_url: str = setting(
        "run", _TEXT, "", "URL", "A mirror of PyPI. Default: the one set for uv or pip.")
    channel_mirror: str = setting(
        "run", _TEXT, "", "URL", "A mirror of conda-forge. Default: the one set for conda.")
    debian_mirror: str = setting(
        "run", _TEXT, "", "URL", "A mirror of Debian, for musl and proot. Default: Debian's own.")
    download_login: tuple[str, ...] = setting(
        "run", List(), (), "HOST", "A host whose recorded downloads get this machine's login.")
    executor: str = setting(
        "run", Scalar(values.one_of("auto", *EXECUTORS)), "auto", "NAME",
        "sandbox, docker, proot, or auto: the first of those that this machine allows.")
    output_dir: str = setting(
        "run", _TEXT, "wheelhouse", "DIR", "Where wheels go.", short="-o")
    jobs: int = setting(
        "run", Scalar(values.count, _NUMBER), 0, "N",
        "Cores to use. Default: as many as the machine's cores and memory allow.", short="-j")
    memory: int = setting(
        "run", Scalar(values.size, _NUMBER), 0, "SIZE",
        "The memory that compilers may take together. Default: nine tenths of the machine's.")
    cluster: str = setting(
        "run", Scalar(values.cluster_address), "", "ADDRESS",
        "A Dask scheduler whose workers run the steps and share the compiles.")
    timeout: int | float = setting(
        "run", Scalar(values.duration, ("number", "string")), 0, "DURATION",
        "The longest that each step which runs the project's code may take, such as 30m. "
        "Default: none.")
    locked: bool = switch("run", "Refuse missing or stale locks.")
    offline: bool = switch("run", "Use only what the cache holds.")
    no_cache: bool = switch("run", "Use no earlier wheel or object file.")
    remote_cache: str = setting(
        "run", Scalar(values.server_url), "", "URL",
        "An HTTP store of objects, wheels and passed tests that runners share.")
    remote_cache_upload: bool = switch("run", "Also write to the remote cache.")
    cache_size: int = setting(
        "run", Scalar(values.size, _NUMBER), 30 * 10**9, "SIZE",
        "The size that the cache is pruned to after a build.")
    sdist: bool = switch("run", "Also build an sdist, beside the wheels.")
    cibuildwheel: bool = switch("run", "Read cibuildwheel's settings and CIBW_* variables.", True)

    generate: tuple[str, ...] = setting(
        "generate", List(values.one_of(*_GENERATED)), _GENERATED, "KINDS",
        "What `tfbuild generate` writes when no kind is named.")
    ci: str = setting(
        "generate", Scalar(values.one_of(*CI_SYSTEMS)), "github", "SYSTEM",
        "github or gitlab. `init` tells which by the repository's files and remote.")
    workflows: tuple[str, ...] = setting(
        "generate", List(values.one_of(*WORKFLOWS)), WORKFLOWS, "NAMES", "The workflows to have.")
    image_repository: str = setting(
        "generate", Scalar(values.repository), "tfbuild", "HOST/NAME", "Where images are pushed.")
    install_from: str = setting(
        "generate", Scalar(values.pinned_source), "", "SOURCE",
        "Where workflows get tfbuild: a git URL at a commit, a URL with #sha256=, or a path. "
        "Default: the repository variable TFBUILD_INSTALL_FROM.")
    runner: tuple[str, ...] = setting(
        "generate", _NAMES, ("self-hosted", "linux", "x64"), "LABEL", "The x86_64 runners' labels.")
    arm_runner: tuple[str, ...] = setting(
        "generate", _NAMES, (), "LABEL", "Labels of ARM64 runners that test the wheels natively.")
    build_on_arm: bool = switch("generate", "Build ARM64 wheels on the ARM64 runners.")
    gpu_runner: tuple[str, ...] = setting(
        "generate", _NAMES, (), "LABEL",
        "Labels of runners with a GPU; they are x86_64 unless one is arm64. CUDA wheels for that "
        "architecture are tested there, and are not published otherwise.")
    other_platforms: tuple[str, ...] = setting(
        "generate", List(values.one_of(*OTHER_PLATFORMS)), (), "NAME",
        "macos, windows, android, ios, pyodide, musllinux, or linux for each Linux wheel that "
        "tfbuild cannot build. Workflows build them with cibuildwheel, and `publish` waits for "
        "their wheels.")
    fork_runner: tuple[str, ...] = setting(
        "generate", _NAMES, ("ubuntu-24.04",), "LABEL", "Hosted runners for forks' pull requests.")
    job_timeout: int | float = setting(
        "generate", Scalar(values.duration, ("number", "string")), 0, "DURATION",
        "The longest that a job which builds may take. Default: 6h on GitHub's runners, else 24h.")
    enterprise_server: bool = switch(
        "generate", "Use the artifact actions that GitHub Enterprise Server has.")
    force_label: str = setting(
        "generate", Scalar(values.matching(r"[\w :/.-]+", "a plain label")), "force-presubmit",
        "LABEL", "The label that runs presubmit again, also on a draft.")
    nightly_cron: str = setting(
        "generate", Scalar(values.matching(r"([\w*/,-]+ +){4}[\w*/,-]+", "five cron fields")),
        "17 3 * * *", "CRON", "When the nightly starts, in UTC.")
    nightly_check: tuple[str, ...] = setting(
        "generate", List(split=lambda line: [line], flag_splits=False), (), "CMD",
        "A command that the nightly runs on a runner, such as the project's C++ tests.")
    nightly_url: str = setting(
        "generate", _TEXT, "", "URL", "The index that nightlies are uploaded to. Default: PyPI.")
    release_url: str = setting(
        "generate", _TEXT, "", "URL", "The index that releases are uploaded to. Default: PyPI.")
    release_on: str = setting(
        "generate", Scalar(values.one_of("tag", "release")), "tag", "EVENT",
        "What starts a release: a pushed tag, or a release that is published on GitHub.")
    release_tags: tuple[str, ...] = setting(
        "generate", List(split=str.split), (), "PATTERN",
        "The tags that start a release. Default: v1.2, 1.2, NAME-v1.2 and NAME/v1.2; for one of "
        "several projects in subfolders, only those with its name.")
    before_release: str = setting(
        "generate", _OWN_WORKFLOW, "", "FILE",
        "A workflow of the project's that must pass before a release builds.")
    after_release: str = setting(
        "generate", _OWN_WORKFLOW, "", "FILE",
        "A workflow of the project's that runs once a release is uploaded.")
    check_url: str = setting(
        "generate", _TEXT, "", "URL", "The simple index of release-url, if not in the usual place.")
    nightly_check_url: str = setting(
        "generate", _TEXT, "", "URL", "The simple index of nightly-url, if not in the usual place.")
    wait: int | float = setting(
        "generate", Scalar(values.duration, ("number", "string")), 60, "DURATION",
        "How long the index may take to list what `publish` has uploaded.")
    raised_limits: bool = switch("generate", "PyPI has raised this project's size limits.")
    no_attestations: bool = switch("generate", "Do not sign uploads under trusted publishing.")
    # fmt: on

    @property
    def keeps_symbols(self) -> bool:
        """Whether the build must not strip by itself."""
        return self.debug_symbols or not self.strip

    @property
    def gpu_runner_arch(self) -> str | None:
        """None if there is no such runner."""
        if not self.gpu_runner:
            return None
        is_arm = any(re.search("arm64|aarch64|-arm$", each.lower()) for each in self.gpu_runner)
        return "aarch64" if is_arm else "x86_64"

    def show(self, *topics: Topic) -> dict[str, Any]:
        """Settings by name as plain data, which the readers accept again."""
        return {
            spec.name: spec.kind.show(getattr(self, spec.attribute))
            for spec in specs().values()
            if not topics or spec.topic in topics
        }


@cache
def specs() -> dict[str, Spec]:
    """Every setting, by name."""
    # action_env keeps Bazel's spelling.
    names = {
        each: each.name if each.name == "action_env" else each.name.replace("_", "-")
        for each in fields(Settings)
    }
    return {name: Spec(name, *each.metadata["spec"]) for each, name in names.items()}


def find_spec(name: str) -> Spec | None:
    """The setting of this name, in any case and with - or _."""
    spelled = name.strip().lower()
    return specs().get(spelled.replace("_", "-")) or specs().get(spelled.replace("-", "_"))
