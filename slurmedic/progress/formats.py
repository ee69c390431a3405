"""Matches lines against progress formats."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from slurmedic.logtext.lines import split_prefix
from slurmedic.logtext.patterns import LinePattern, required_words
from slurmedic.progress.counters import EPOCHS_FORMAT
from slurmedic.progress.reading import ProgressEvent, ProgressReading

GROUPS = frozenset(
    {"step", "total", "epoch", "epochs", "count", "position", "label", "loss", "throughput", "batch"}
    | {"seconds", "ms", "rate", "mean_seconds", "mean_rate"}
)
MAX_LINE_CHARS = 2000
MAX_NUMBER = 1e18
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_SHAPES_REMEMBERED = 64
_TAG = re.compile(r"\[?([A-Za-z][A-Za-z_-]{0,30})[\]:]")
_BAR = re.compile(r"%\|[^|]*\|[^\]]*\]")
_NO_METER = re.compile(r"(?<=\d%) (?=\d+/\d+ \[\d)")  # tqdm with ncols=0
_SOURCE_CODE = re.compile(
    r" {4}(?:(?:if|elif|while|for|assert|return|raise) |(?:[\w., ]{1,80} = )?[A-Za-z_][\w.]*\(.*[(),] *$)"
)
# A directory of that name would hold every checkpoint.
_FINAL = re.compile(r"(?i)(?<![a-z])final(?![a-z])(?!\S{0,200}/\S)")
_MULTIPLES = {"k": "e3", "K": "e3", "M": "e6"}
_BAR_WORDS = ("%|", "it/s", "s/it")
# These begin as infinity or NaN in a healthy run, and stay so until the first evaluation.
_OTHER_LOSSES = (
    *("val", "valid", "validation", "evaluation", "test", "dev"),
    *("best", "best.train", "best.avg", "min", "minimum", "lowest", "prev", "previous"),
)
_SHORTHANDS = {
    "<number>": r"[-+]?(?:\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?|(?i:nan|inf)(?![a-z]))",
    "<is>": r"""["']?(?: ?[(\[][\w /.%-]{1,20}[)\]])?[ :=|]+(?:["']|\[ *|tensor\(\[?)?""",
    "<number-word>": r"(?:[ _](?:num(?:ber)?|n[or]?\.?|i|id|idx|index|count))?",
    "<whole>": r"\d+(?:,\d{3})*(?![\w-]|\.\d)",
    "<short>": r"\d{1,4}(?:\.\d{1,3})?[kKM]\b",
    "<bar>": r"\d+%\|[^|]*\| *",
    "<loss-name>": "(?i:loss" + "".join(f"(?<!{word}[_ /.-]loss)" for word in _OTHER_LOSSES) + ")",
}


def expand(pattern: str) -> str:
    for shorthand, meaning in _SHORTHANDS.items():
        pattern = pattern.replace(shorthand, meaning)
    return pattern


def patterns_of(table: Mapping[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    return [expand(pattern) for pattern in ([value] if isinstance(value, str) else value)]


def _line_patterns(table: Mapping[str, Any], key: str) -> list[LinePattern]:
    return [LinePattern(source, table.get("origin", "")) for source in patterns_of(table, key)]


class _Format:
    def __init__(self, table: Mapping[str, Any]) -> None:
        self.name: str = table["name"]
        self.priority: int = table.get("priority", 100)
        self.tentative: bool = table.get("tentative", False)
        self.bar: bool = table.get("bar", False)
        self.first_epoch: int = table.get("first_epoch", 0)
        self.fields = _line_patterns(table, "fields")
        self.ignore = _line_patterns(table, "ignore")


@dataclass(frozen=True, slots=True)
class _EventPattern:
    format: _Format
    event: ProgressEvent
    pattern: LinePattern


class Formats:
    """Every known format, highest priority first."""

    def __init__(self, tables: Iterable[Mapping[str, Any]]) -> None:
        rules = []
        for table in tables:
            owner = _Format(table)
            for event in ProgressEvent:
                rules += [_EventPattern(owner, event, each) for each in _line_patterns(table, event)]
        self._rules = sorted(rules, key=lambda rule: -rule.format.priority)
        self._candidates_of = lru_cache(_SHAPES_REMEMBERED)(self._find_candidates)

    @cached_property
    def hints(self) -> frozenset[str]:
        """Lower-case words of which a line with a step contains one. An empty word rules nothing out."""
        return frozenset(
            word
            for word, numbers in self._rules_by_word.items()
            if any(self._rules[number].event is ProgressEvent.STEP for number in numbers)
        )

    @cached_property
    def _rules_by_word(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for number, rule in enumerate(self._rules):
            source = rule.pattern.source
            words = _BAR_WORDS if rule.format.bar and r"%\|" in source else required_words(source) or [""]
            for word in words:
                index.setdefault(word, []).append(number)
        return index

    def candidates(self, line: str) -> list[int]:
        """The patterns that could match this line, or one that differs only in its numbers."""
        return self._candidates_of(_digits_alike(line[:MAX_LINE_CHARS].lower()))

    def _find_candidates(self, shape: str) -> list[int]:
        return sorted({number for word, numbers in self._shaped_words if word in shape for number in numbers})

    @cached_property
    def _shaped_words(self) -> list[tuple[str, list[int]]]:
        return [(_digits_alike(word), numbers) for word, numbers in self._rules_by_word.items()]

    def parse(self, line: str, candidates: Sequence[int] | None = None) -> list[ProgressReading]:
        """What a cleaned line says: usually one thing or none, more if text is glued to a progress bar."""
        candidates = self.candidates(line) if candidates is None else candidates
        line = line[:MAX_LINE_CHARS]
        if line and "%" not in line:
            return [reading] if (reading := self._parse(line, candidates)) else []
        line = line if "%|" in line else _NO_METER.sub("|| ", line)
        bar = _BAR.search(line) if "%|" in line else None
        parts = (line[: bar.end()], line[bar.end() :]) if bar else (line,)
        return [reading for part in parts if part and (reading := self._parse(part, candidates))]

    def _parse(self, line: str, candidates: Sequence[int]) -> ProgressReading | None:
        for number in candidates:
            rule = self._rules[number]
            match = rule.pattern.search(line)
            if match and not any(pattern.search(line) for pattern in rule.format.ignore):
                return None if rule.format.tentative and _is_source_code(line) else _read(rule, match, line)
        return None


def _is_source_code(line: str) -> bool:
    """A traceback quotes lines such as `if step == 200:`, four spaces in."""
    return "    " in line and bool(_SOURCE_CODE.match(split_prefix(line).text))


def tagged(reading: ProgressReading, text: str) -> ProgressReading:
    """`[gpumon] iter 7` and `step 7` fit one loose format, and are two counters. Only training has epochs."""
    loose = reading.tentative and reading.event is ProgressEvent.STEP and not (reading.bar or reading.label)
    if loose and reading.format != EPOCHS_FORMAT and (tag := _TAG.match(split_prefix(text).text)):
        return replace(reading, label=tag[1])
    return reading


def _digits_alike(text: str) -> str:
    return text.encode(errors="ignore").translate(_DIGITS_ALIKE).decode()  # `str.translate` is far slower.


def _read(rule: _EventPattern, match: re.Match[str], line: str) -> ProgressReading | None:
    owner = rule.format
    texts = {name: text for name, text in match.groupdict().items() if text}
    if rule.event is ProgressEvent.STEP:
        for field in owner.fields:
            if found := field.search(line):
                for name, text in found.groupdict().items():
                    if text:
                        texts.setdefault(name, text)
    reading = ProgressReading(rule.event, owner.name, owner.priority, owner.tentative, owner.bar)
    reading.label = texts.pop("label", "").strip().lower()[:40]
    reading.final = rule.event in (ProgressEvent.SAVING, ProgressEvent.SAVED) and bool(_FINAL.search(line))
    for name in ("step", "total"):
        if multiple := _MULTIPLES.get(texts.get(name, "")[-1:]):
            texts[name] = texts[name][:-1] + multiple
    values = _numbers(texts)
    _set_position(reading, values, owner.first_epoch, rounded="e" in texts.get("step", ""))
    _set_metrics(reading, values)
    return None if rule.event is ProgressEvent.STEP and reading.step is None else reading


def _numbers(texts: Mapping[str, str]) -> dict[str, float]:
    values = {}
    for name, text in texts.items():
        try:
            value = float(text.replace(",", ""))
        except ValueError:
            continue
        if name == "loss" or 0 <= value < MAX_NUMBER:
            values[name] = value
    return values


def _set_position(
    reading: ProgressReading, values: Mapping[str, float], first_epoch: int, *, rounded: bool
) -> None:
    if "step" in values:
        reading.step, reading.rounded = int(values["step"]), rounded and "count" not in values
    elif "position" in values:
        reading.position = values["position"]
        reading.step = int(reading.position)
    if "total" in values:
        reading.total = int(values["total"])
    if "epochs" in values:
        reading.epochs = int(values["epochs"])
    if "epoch" in values:
        reading.epoch = max(0, int(values["epoch"]) - first_epoch)
    if "count" in values:
        reading.count = int(values["count"])
        counted = (reading.epoch or 0) * (reading.total or 0) + reading.count
        if reading.step is None:
            reading.step = counted
        elif rounded and math.isclose(counted - 1, reading.step, rel_tol=0.005):
            # A bar shows the zero-based step to three figures; its own count has the rest.
            reading.step = counted - 1


def _set_metrics(reading: ProgressReading, values: Mapping[str, float]) -> None:
    reading.loss = values.get("loss")
    reading.throughput = values.get("throughput")
    reading.batch = values.get("batch")
    if seconds := values.get("seconds") or values.get("ms", 0) / 1000 or _inverse(values.get("rate")):
        reading.step_seconds = seconds
    elif seconds := values.get("mean_seconds") or _inverse(values.get("mean_rate")):
        reading.step_seconds, reading.averaged = seconds, True


def _inverse(rate: float | None) -> float:
    return 1 / rate if rate and rate > 1 / MAX_NUMBER else 0
