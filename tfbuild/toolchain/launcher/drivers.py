"""How a part describes a compiler to the launcher."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer

# A step whose compiler refuses with this starts again, with `Target.has_gcc_runtime`.
NO_GCC_RUNTIME = "this root has no libstdc++, libgomp or libatomic yet; `tfbuild wheel` makes them"


@dataclass(frozen=True)
class Flags:
    """Words that the launcher adds to a command when all of the conditions hold.

    In `words`, {source} is the file being compiled, and {folder} holds what `if_exists` matched.
    """

    words: tuple[str, ...] = ()
    setting: str = ""  # also add this list of the step's, such as copt
    when_linking: bool = False
    if_exists: str = ""  # a glob of files
    if_given: tuple[str, ...] = ()  # globs of arguments
    unless_given: tuple[str, ...] = ()
    if_set: tuple[str, ...] = ()  # variables, any of which must be set
    if_missing: str = ""  # a path
    answer: str = ""  # print this, and run no compiler
    refusal: str = ""  # fail with this, and tell tfbuild, as the build may go on without the flag

    def entries(self) -> Iterator[tuple[str, str]]:
        """As drivers.h reads them."""
        yield from (("word", word) for word in self.words)
        yield from (("if_given", pattern) for pattern in self.if_given)
        yield from (("unless_given", pattern) for pattern in self.unless_given)
        yield from (("if_set", name) for name in self.if_set)
        if self.setting:
            yield "setting", self.setting
        if self.refusal:
            yield "refusal", self.refusal
        if self.answer:
            yield "answer", self.answer
        if self.if_missing:
            yield "if_missing", self.if_missing
        if self.if_exists:
            yield "if_exists", self.if_exists
        if self.when_linking:
            yield "when_linking", ""


@dataclass(frozen=True)
class Driver:
    """A compiler behind the launcher."""

    name: str
    called: str  # a glob of the names that lead to it; the longest that matches wins
    program: str
    layers: tuple[Layer, ...]  # that hold it, and so are in ccache's key
    version: str = ""  # as a spec has it, such as 14.3
    before: tuple[Flags, ...] = ()  # the build's own arguments
    after: tuple[Flags, ...] = ()
    cache: str = f"{paths.TOOLS}/bin/ccache"  # is put in front of a command that compiles
    memory: int = 500  # in MiB: what a command is taken to need until it has been measured
    # Lists that differ between the targets of one image, for `Flags.setting`.
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()  # suffixes of the files that the cache can check
    compile_flags: tuple[str, ...] = ()  # that ask for an object file
    # Variables, and pieces of flags, that bring in what ccache cannot see. They turn it off.
    hidden_variables: tuple[str, ...] = ()
    hidden_flags: tuple[str, ...] = ()
    # It compiles in several passes, one of them with another driver or a `tool`.
    calls_host_compiler: bool = False

    def entries(self) -> Iterator[tuple[str, str]]:
        """As drivers.h reads them."""
        yield "driver", self.name
        yield "called", self.called
        yield "program", self.program
        yield "cache", self.cache
        yield "memory", str(self.memory)
        yield from (("source", suffix) for suffix in self.sources)
        yield from (("compile_flag", flag) for flag in self.compile_flags)
        yield from (("hidden_variable", name) for name in self.hidden_variables)
        yield from (("hidden_flag", flag) for flag in self.hidden_flags)
        for place, group in (("before", self.before), ("after", self.after)):
            for flags in group:
                yield place, ""
                yield from flags.entries()
