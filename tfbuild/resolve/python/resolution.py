"""Resolving one target's inputs: the resolver is called until it has all that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tfbuild.client_settings.model import Index
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, abbreviate
from tfbuild.indexes.defaults import unused_settings
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.pin import FIND_LINKS, STRONG_HASHES, Pin
from tfbuild.locks.sources import Sources
from tfbuild.network import Network
from tfbuild.plan import Target
from tfbuild.resolve.python import placeholders
from tfbuild.resolve.python.candidates import Candidates
from tfbuild.resolve.python.compile import Compilation
from tfbuild.resolve.python.source_pins import BuiltRequirement
from tfbuild.util import events
from tfbuild.uv.failures import NoSolution

MAX_ROUNDS = 50  # each may build an sdist


def resolve(
    machine: Machine,
    target: Target,
    inputs: LockInputs,
    keep: Sequence[Pin],
    compiler: Callable[[Compilation], tuple[Pin, ...]],
    build: Callable[[Pin], BuiltRequirement],
) -> tuple[Pin, ...]:
    """The newest wheels that fit, but those in `keep` where they still do.

    An sdist is taken only if wheels alone cannot meet the inputs.
    """
    _warn_of_unfollowed(inputs.sources, machine.network)
    indexes = list(dict.fromkeys(inputs.sources.all_indexes(machine.network)))
    with events.activity(target.id, "resolve"):
        candidates = Candidates(machine, target, inputs, keep, build)
        for number in range(MAX_ROUNDS):
            with machine.cache.scratch() as folder:
                call = Compilation(machine, target, inputs, keep, indexes, {}, folder, number == 0)
                try:
                    pins = compiler(_with_candidates(call, candidates))
                except NoSolution as error:
                    if candidates.bind(error.words) or candidates.add_sdists(error.without_wheels):
                        continue
                    raise _explained(error, candidates) from None
            if not candidates.learn_from(pins):
                return tuple(_finished(pin, candidates) for pin in pins)
    tried = abbreviate(sorted(candidates.placeholders))
    message = f"cannot {call.what}: {MAX_ROUNDS} attempts with releases of {tried} did not fit"
    raise Error(message, "narrow their versions in the requirements")


def _warn_of_unfollowed(sources: Sources, network: Network) -> None:
    indexes = sources.all_indexes(network)
    overruled = (each for each in sources.default or () if each.address != indexes[-1].address)
    for index in overruled:
        events.warn(
            f"not using the project's default index {index.address}, as index-url or a UV_* "
            f"variable names {indexes[-1].address}"
        )
    for note in (*sources.notes, *unused_settings(indexes, sources.find_links + sources.files)):
        events.warn(note)


def _with_candidates(call: Compilation, candidates: Candidates) -> Compilation:
    """The placeholders' index is searched first, and a package that it has is bound to it."""
    by_name = {
        index.name: index for index in call.inputs.sources.named_indexes(call.machine.network)
    }
    only_for = {
        package: by_name[name]
        for package, name in candidates.index_for.items()
        if package not in candidates.placeholders
    }
    if not candidates.placeholders:
        return replace(call, only_for=only_for)
    placeholders.write_index(call.folder / "placeholders", candidates.placeholders)
    local = Index((call.folder / "placeholders").as_uri())
    return replace(call, indexes=[local, *call.indexes], only_for=only_for)


def _explained(error: NoSolution, candidates: Candidates) -> NoSolution:
    for name in sorted(error.words & candidates.placeholders.keys()):
        listed = candidates.placeholders[name]
        if listed[0].pin.index == FIND_LINKS:
            versions = abbreviate([each.version for each in listed])
            hint = f"{name} comes from find-links alone, which has {versions}; add a version that "
            return NoSolution(error.message, hint + "fits there, or take those files away")
    for name in error.without_wheels:
        if not candidates.may_build(name):
            hint = f"{name}'s sdist is not built, as PIP_ONLY_BINARY or uv's no-build forbids it"
            return NoSolution(error.message, f"{hint}; {error.hint}")
    return error


def _finished(pin: Pin, candidates: Candidates) -> Pin:
    if placeholder := candidates.placeholder_of(pin):
        return replace(placeholder.pin, via=pin.via)
    if pin.name in candidates.placeholders:
        raise Error(
            f"{pin.name} {pin.version} was taken from an index, and not from its own source",
            "remove index-strategy from the project's settings for uv",
        )
    if hashes := candidates.kept_hashes(pin):
        return replace(pin, hashes=hashes)
    if pin.hashes and all(each.startswith(STRONG_HASHES) for each in pin.hashes):
        return pin
    listings = candidates.listings
    return replace(pin, hashes=listings.hashes_of(listings.of(pin)))
