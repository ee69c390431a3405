"""Everything that a log is searched for, prepared once."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from slurmedic.attribution.reading.segments import Segmenter
from slurmedic.logtext.rules import KINDS, read_rules
from slurmedic.logtext.scanner import Scanner
from slurmedic.progress import Formats, load_formats
from slurmedic.signatures import Catalogue, load_catalogue
from slurmedic.signatures.hosts import PLACEMENT_WORDS

_DUMP_WORDS = ("_temp_file", "debug info to ")
_METRIC_WORDS = ("loss", "eval", "val", "checkpoint", "saved", "final")


class RuleSet:
    """The signatures and the progress formats, ready to search for."""

    def __init__(self, catalogue: Catalogue, formats: Formats) -> None:
        self.catalogue = catalogue
        self.segmenter = Segmenter(catalogue, formats)
        self.reads_every_line = "" in formats.hints
        groups = (catalogue.words, PLACEMENT_WORDS, _DUMP_WORDS, [*formats.hints - {""}, *_METRIC_WORDS])
        self.scanner = Scanner([word for words in groups for word in words])
        starts = [sum(map(len, groups[:number])) for number in range(len(groups) + 1)]
        self.signature_words, self.placement_words, self.dump_words, self.progress_words = (
            frozenset(range(starts[number], starts[number + 1])) for number in range(len(groups))
        )
        self.unknown_exception = next((s for s in catalogue.signatures if s.name == "exception"), None)
        self.unknown_complaint = next((s for s in catalogue.signatures if s.name == "complaint"), None)


def load_rule_set(rules: Sequence[Path] = ()) -> RuleSet:
    """Return the cached rule set. A site's files are read each time, so a change needs no restart."""
    return _prepared(tuple(rules), threading.get_ident(), repr([read_rules(rules, kind) for kind in KINDS]))


@lru_cache(maxsize=8)
def _prepared(rules: tuple[Path, ...], _thread: int, _contents: str) -> RuleSet:
    """Build a rule set for each thread, since Hyperscan's scratch space may not be shared."""
    return RuleSet(load_catalogue(rules), load_formats(rules))
