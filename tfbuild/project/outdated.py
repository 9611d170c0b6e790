"""Generated files that are older than their source in the checkout, as make would see them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path

from tfbuild.project.times import AT_ONCE
from tfbuild.util.text import MAX_TEXT_BYTES, read_start

_GENERATED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".inc", ".py", ".f", ".f90", ".rs")
# These exist only to be translated, whatever their output is called.
_GRAMMARS = (
    *(".asn1", ".capnp", ".fbs", ".g4", ".gperf", ".i", ".idl", ".l", ".ll", ".peg", ".proto"),
    *(".re", ".rl", ".thrift", ".y", ".yy"),
)
# These count only beside a file of the same name.
_TEMPLATES_AND_DATA = (
    *(".csv", ".def", ".in", ".j2", ".json", ".m4", ".pyx", ".tmpl", ".txt", ".xml", ".yaml"),
)
_RULE = re.compile(r"^([\w./ -]+):(?!=)([^=;\n]*)", re.MULTILINE)
_MAX_MAKEFILES = 200


def pairs(top: Path, modified: Mapping[str, int]) -> list[tuple[str, str]]:
    """Each such file with its source. `modified` has the times of the committed files."""
    batch_of = _batches(modified.values())
    if len(set(batch_of.values())) < 2:
        return []
    batches = {name: batch_of[time] for name, time in modified.items()}
    candidates = {*_by_name(batches), *_by_rule(top, batches)}
    return sorted((name, source) for name, source in candidates if batches[name] < batches[source])


def _batches(times: Iterable[int]) -> dict[int, int]:
    """Numbers the times. A checkout writes its files without a pause, in no telling order."""
    in_order = sorted(set(times))
    numbers = dict.fromkeys(in_order[:1], 0)
    for earlier, later in pairwise(in_order):
        numbers[later] = numbers[earlier] + (later - earlier > AT_ONCE)
    return numbers


def _by_name(batches: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Such as parser.c and parser.y, or y.tab.c in the same folder."""
    by_stem = defaultdict(list)
    by_folder = defaultdict(list)
    for name in batches:
        if name.endswith(_GRAMMARS):
            by_folder[posixpath.dirname(name)].append(name)
        elif name.endswith(_TEMPLATES_AND_DATA):
            by_stem[name.rpartition(".")[0]].append(name)
    for name in batches:
        if name.endswith(_GENERATED):
            sources = by_stem.get(name.rpartition(".")[0], []) + by_stem.get(name, [])
            sources += by_folder.get(name.rpartition("/")[0], [])
            yield from ((name, source) for source in sources)


def _by_rule(top: Path, batches: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Those that a rule of a makefile names in so many words."""
    makefiles = (name for name in batches if name.endswith(("Makefile", "makefile", ".mk")))
    for makefile in islice(sorted(makefiles), _MAX_MAKEFILES):
        if not (top / makefile).is_file():
            continue
        text = read_start(top / makefile, MAX_TEXT_BYTES).decode(errors="replace")
        for rule in _RULE.findall(text.replace("\\\n", " ")):
            outputs, sources = (_files(words, makefile, batches) for words in rule)
            yield from ((output, source) for output in outputs for source in sources)


def _files(words: str, makefile: str, batches: Mapping[str, int]) -> list[str]:
    folder = posixpath.dirname(makefile)
    names = (posixpath.normpath(posixpath.join(folder, word)) for word in words.split())
    return [name for name in names if name in batches]
