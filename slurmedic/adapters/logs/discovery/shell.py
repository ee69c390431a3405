"""Lists the commands of a shell script, with its variables filled in. Nothing is run.

A value that only the running job knows stands as `UNKNOWN`, or as `FIELD` and the letter of a file name
pattern's field. Every branch is taken, so a variable has the last value that the text gives it.
"""

import posixpath
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from slurmedic.adapters.logs.discovery.exit_status import (
    ERREXIT,
    PIPEFAIL,
    ScriptChecks,
    options_in,
    statements_of,
)
from slurmedic.model.launchers import TASK_LAUNCHERS
from slurmedic.policy.hidden_status import StatusLoss

FIELD, UNKNOWN, WORK_DIR, HOME, _SEPARATOR = "\ue000", "\ue001", "\ue002", "\ue003", "\ue004"
ROOTS = ("/", WORK_DIR, HOME, UNKNOWN)

_MAX_NODES = 20_000
_MAX_DEPTH = 100
_MAX_VALUE_CHARS = 16_384
_MAX_LOOP_VALUES = 16
_SHELLS = ("bash", "sh", "zsh", "dash")
_FIELDS = {
    "j": "SLURM_JOB_ID SLURM_JOBID",
    "A": "SLURM_ARRAY_JOB_ID",
    "a": "SLURM_ARRAY_TASK_ID",
    "x": "SLURM_JOB_NAME",
    "u": "USER LOGNAME SLURM_JOB_USER",
    "r": "SLURM_RESTART_COUNT",
    "N": "SLURMD_NODENAME HOSTNAME",
    "n": "SLURM_NODEID",
    "t": "SLURM_PROCID SLURM_LOCALID RANK LOCAL_RANK OMPI_COMM_WORLD_RANK PMI_RANK",
    "s": "SLURM_STEP_ID SLURM_STEPID",
}
_ENVIRONMENT = {name: FIELD + letter for letter, names in _FIELDS.items() for name in names.split()}
_ENVIRONMENT |= {"HOME": HOME, "SLURM_SUBMIT_DIR": WORK_DIR, "PWD": WORK_DIR}
_EXPANSION = re.compile(r"(\w+|[@*])(?:\[([@*]|\d+)\])?(?:(:?[-=?])|$)")
_BARE_VARIABLE = re.compile(r"(?<!\$)\$([A-Za-z_]\w*|\d)", re.ASCII)
_RETRIES = re.compile(r"^(?:until|while\s+!)|(?<!\|\| )\b(?:break|exit 0)\b")
_BASH = Language(tree_sitter_bash.language())

FileReader = Callable[[str], str | None]
Branches = tuple[tuple[int, int], ...]
"""Numbers for each `if`, `case` or retry loop around a command, and for the branch or try that it is in."""


class Redirect(NamedTuple):
    path: str
    appends: bool
    takes_output: bool
    takes_errors: bool


@dataclass(frozen=True, slots=True)
class Command:
    words: tuple[str, ...]
    directory: str
    redirects: tuple[Redirect, ...]
    """Those of the blocks around it, then its own."""
    piped_from: tuple["Command", ...] = ()
    in_launch: bool = False
    """It is shell code that a launcher, such as srun, was given to run."""
    status_losses: frozenset[StatusLoss] = frozenset()
    """What keeps its failure from being the script's."""
    branches: Branches = field(default=(), compare=False)
    repeats: bool = field(default=False, compare=False)
    """It is listed once, for a loop of unknown length that is no retry loop."""
    in_background: bool = field(default=False, compare=False)

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    def path(self, word: str) -> str:
        return _resolve(self.directory, word)


@dataclass(frozen=True, slots=True)
class _Scope:
    variables: ChainMap[str, str]
    redirects: tuple[Redirect, ...] = ()
    piped_from: tuple[Command, ...] = ()
    arguments: Sequence[str] | None = None
    depth: int = 0
    in_launch: bool = False
    status_losses: frozenset[StatusLoss] = frozenset()
    checks: ScriptChecks = field(default_factory=ScriptChecks)
    branches: Branches = ()
    repeats: bool = False
    in_background: bool = False

    def statements(self, node: Node) -> Iterator[tuple[Node, "_Scope"]]:
        started = {child.id for child, following in pairwise(node.children) if following.type == "&"}
        for child, losses in statements_of(node, self.status_losses, self.variables, checks=self.checks):
            scope = replace(self, in_background=True) if child.id in started else self
            yield child, scope if losses == self.status_losses else replace(scope, status_losses=losses)

    def in_branch(self, branch: int) -> "_Scope":
        """Of the innermost choice."""
        return replace(self, branches=(*self.branches[:-1], *((at, branch) for at, _ in self.branches[-1:])))

    def child(self) -> "_Scope":
        return replace(self, variables=self.variables.new_child())

    def new_shell(self, flags: Sequence[str] = ()) -> "_Scope":
        """Unlike a subshell, it inherits no options."""
        options = {ERREXIT: "", PIPEFAIL: ""} | options_in(flags)
        return replace(self, variables=self.variables.new_child(options))


def commands(script: str, read: FileReader) -> list[Command]:
    """An assignment is listed as `declare NAME VALUE`, and a test as `[` and its operands.

    `read` gives the text of a script that this one runs or sources, or None.
    """
    walk = _Walk(read)
    walk.source(script, _Scope(ChainMap({}, _ENVIRONMENT)))
    return walk.commands


@dataclass(slots=True)
class _Walk:
    read: FileReader
    commands: list[Command] = field(default_factory=list)
    functions: dict[str, Node] = field(default_factory=dict)
    nodes_left: int = _MAX_NODES

    def source(self, script: str, scope: _Scope) -> None:
        # The grammar splits a word such as `$A/$B.log` in two, unless its variables have braces.
        text = _BARE_VARIABLE.sub(r"${\1}", script.removeprefix("\ufeff").replace("\r\n", "\n"))
        scope = replace(scope, checks=ScriptChecks.of(text))
        if text.startswith("#!"):
            flags = text.partition("\n")[0].split()
            scope.variables.update(
                options_in([word for word in flags if word[0] in "-+" or word == "pipefail"])
            )
        self._statement(Parser(_BASH).parse(text.encode(errors="surrogateescape")).root_node, scope)

    def _statement(self, node: Node, scope: _Scope, trailing: Sequence[Node] = ()) -> None:
        """The grammar gives a whole list or pipeline the `trailing` redirections of its last command."""
        self.nodes_left -= 1
        if self.nodes_left < 0 or scope.depth > _MAX_DEPTH:
            return
        scope = replace(scope, depth=scope.depth + 1)
        if node.type == "redirected_statement":
            if body := node.child_by_field_name("body"):
                self._statement(body, scope, [*node.children_by_field_name("redirect"), *trailing])
        elif node.type in ("list", "pipeline"):
            parts, start = node.named_children, len(self.commands)
            for part, own in scope.statements(node):
                piped = tuple(self.commands[start : start + 8]) if node.type == "pipeline" else ()
                inner = replace(own, piped_from=piped or scope.piped_from)
                self._statement(part, inner, trailing if part == parts[-1] else ())
        elif node.type == "command":
            self._command(node, scope, [*node.children_by_field_name("redirect"), *trailing])
        elif node.type == "variable_assignment":
            self._assign(node, scope)
        elif node.type == "test_command":
            self._block(node, scope)
            words = ("[", *self._words(list(_operands(node)), scope))
            where = scope.variables["PWD"]
            self.commands.append(
                Command(words, where, (), in_launch=scope.in_launch, branches=scope.branches)
            )
        elif node.type == "function_definition":
            if body := node.child_by_field_name("body"):
                self.functions[_text(node.child_by_field_name("name"))] = body
        else:
            self._block(node, self._redirected(trailing, scope)[0])

    def _block(self, node: Node, scope: _Scope) -> None:
        loops = node.type in ("for_statement", "c_style_for_statement", "while_statement")
        retries = loops and bool(_RETRIES.search(_text(node)))
        if retries or node.type in ("if_statement", "case_statement"):
            scope = replace(scope, branches=(*scope.branches, (self.nodes_left, 0)))
        elif node.type in ("elif_clause", "else_clause", "case_item"):
            scope = scope.in_branch(node.start_byte)
        if node.type == "for_statement" and (body := node.child_by_field_name("body")):
            values = self._words(node.children_by_field_name("value"), scope)
            if not retries and (len(values) > _MAX_LOOP_VALUES or _are_unknown(values)):
                scope = replace(scope, repeats=True)
            for turn, value in enumerate(values[:_MAX_LOOP_VALUES] or [UNKNOWN]):
                scope.variables[_text(node.child_by_field_name("variable"))] = value
                self._statement(body, scope.in_branch(turn) if retries else scope)
            return
        scope = replace(scope, repeats=True) if loops and not retries else scope
        scope = scope.child() if node.type == "subshell" else scope
        for child, inner in scope.statements(node):
            if self.nodes_left < 0:
                return
            self._statement(child, inner)

    def _assign(self, node: Node, scope: _Scope) -> None:
        name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        if value is None:
            text = ""
        elif value.type == "array":
            text = "".join(word + _SEPARATOR for word in self._words(value.named_children, scope))
        else:
            text = self._value(value, scope).replace(_SEPARATOR, " ")
        if any(child.type == "+=" for child in node.children):
            text = scope.variables.get(name, "") + text
        scope.variables[name] = text = text[:_MAX_VALUE_CHARS]
        self.commands.append(Command(("declare", name, text or UNKNOWN), scope.variables["PWD"], ()))

    def _command(self, node: Node, scope: _Scope, redirects: Sequence[Node]) -> None:
        if assignments := [child for child in node.children if child.type == "variable_assignment"]:
            scope = scope.child()
            for assignment in assignments:
                self._assign(assignment, scope)
        words = self._words(
            [*node.children_by_field_name("name"), *node.children_by_field_name("argument")], scope
        )
        scope, more = self._redirected(redirects, scope)
        if not (words := words + more):
            return
        if body := self.functions.get(words[0]):
            self._statement(body, replace(scope, arguments=words[1:]))
            return
        command = Command(
            tuple(words),
            scope.variables["PWD"],
            scope.redirects,
            scope.piped_from,
            scope.in_launch,
            scope.status_losses,
            scope.branches,
            scope.repeats,
            scope.in_background,
        )
        self.commands.append(command)
        if words[0] in ("cd", "pushd"):
            scope.variables["PWD"] = command.path(words[-1] if words[1:] else HOME)
        elif words[0] == "set":
            scope.variables.update(options_in(words[1:]))
        elif words[0] == "eval":
            self.source(" ".join(words[1:]), scope)
        else:
            launches = command.program in TASK_LAUNCHERS
            self._inner_script(command, replace(scope, in_launch=scope.in_launch or launches), redirects)

    def _inner_script(self, command: Command, scope: _Scope, redirects: Sequence[Node]) -> None:
        """Go on into the shell code that a command runs: after `bash -c`, in a file or in a here-document."""
        words, shell = command.words, False
        flags: Sequence[str] = ()
        sourced = words[0] in ("source", ".")
        for place, word in enumerate(words):
            rest = words[place + 1 :]
            if shell and rest and re.fullmatch(r"-\w*c\w*", word):
                self.source(rest[0], replace(scope.new_shell(flags), arguments=rest[2:]))
                return
            if word.endswith((".sh", ".bash")) or (sourced and place == 1):
                if text := self.read(command.path(word)):
                    self.source(text, scope if sourced else replace(scope.new_shell(flags), arguments=rest))
                return
            if posixpath.basename(word) in _SHELLS:
                shell, flags = True, rest
        for body in (child for redirect in redirects for child in redirect.children) if shell else ():
            if body.type == "heredoc_body":
                self.source(_text(body).replace("\\$", "$"), scope.new_shell(flags))

    def _redirected(self, nodes: Sequence[Node], scope: _Scope) -> tuple[_Scope, list[str]]:
        """The scope inside these redirections, and the command's arguments that stand among them."""
        added: list[Redirect] = []
        arguments = []
        for node in (each for outer in nodes for each in (outer, *outer.children_by_field_name("redirect"))):
            operator = next((child.type for child in node.children if not child.is_named), "")
            targets = node.children_by_field_name("destination")
            if not targets or ">" not in operator:
                continue
            arguments += self._words(targets[1:], scope)
            descriptor = _text(node.child_by_field_name("descriptor")) or "1"
            if targets[0].type == "process_substitution":
                self._block(targets[0], replace(scope.child(), piped_from=()))
                continue
            target = self._value(targets[0], scope).replace(_SEPARATOR, "")
            if operator == ">&" and re.fullmatch(r"\d+|-", target):
                if descriptor == "2":
                    added = [each._replace(takes_errors=True) for each in added]
            elif descriptor in ("1", "2") and target:
                path, errors = _resolve(scope.variables["PWD"], target), "&" in operator or descriptor == "2"
                added.append(Redirect(path, ">>" in operator, descriptor == "1", errors))
        return replace(scope, redirects=(*scope.redirects, *added)), arguments

    def _words(self, nodes: Sequence[Node], scope: _Scope) -> list[str]:
        joined = _SEPARATOR.join(self._value(node, scope) for node in nodes if node.type != "comment")
        return [word for word in joined.split(_SEPARATOR) if word]

    def _value(self, node: Node, scope: _Scope, *, quoted: bool = False) -> str:
        """The node's text once expanded, with `_SEPARATOR` wherever the shell would split it."""
        self.nodes_left -= 1
        if self.nodes_left < 0 or scope.depth > _MAX_DEPTH:
            return UNKNOWN
        match node.type:
            case "word" | "number" | "test_operator":
                return re.sub(r"\\(.)", r"\1", re.sub(r"^~(?=/|$)", HOME, _text(node)))
            case "raw_string":
                return _text(node)[1:-1]
            case "string":
                return self._string(node, scope)[:_MAX_VALUE_CHARS]
            case "concatenation" | "command_name":
                parts = (self._value(child, scope, quoted=quoted) for child in node.children)
                return "".join(parts)[:_MAX_VALUE_CHARS]
            case "simple_expansion" | "expansion":
                value = self._variable(node, replace(scope, depth=scope.depth + 1))
            case "command_substitution":
                value = self._output(node, replace(scope, depth=scope.depth + 1))
            case "brace_expression":
                value = FIELD + "t"
            case _:
                value = UNKNOWN if node.is_named else _text(node)
        return value if quoted else re.sub(r"\s+", _SEPARATOR, value)

    def _string(self, node: Node, scope: _Scope) -> str:
        raw, value, done = node.text or b"", "", 1
        for child in node.named_children:
            if child.type != "string_content":
                # An expansion's node can take in the blanks before it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                value += _unescape(raw[done:start]) + self._value(child, scope, quoted=True)
                done = child.end_byte - node.start_byte
        return value + _unescape(raw[done:-1])

    def _variable(self, node: Node, scope: _Scope) -> str:
        if not (match := _EXPANSION.match(_text(node).strip().lstrip("${").removesuffix("}"))):
            return UNKNOWN
        name, index, operator = match.groups()
        value, arguments = scope.variables.get(name), scope.arguments
        if arguments is not None and name in ("@", "*"):
            value = _SEPARATOR.join(arguments)
        elif arguments is not None and name.isdecimal():
            value = {str(place): word for place, word in enumerate(arguments, 1)}.get(name)
        if index and index.isdecimal() and value:
            value = {str(place): word for place, word in enumerate(value.split(_SEPARATOR))}.get(index)
        if not value and operator and "?" not in operator:
            value = "".join(self._value(child, scope, quoted=True) for child in node.named_children[1:])
            if "=" in operator:
                scope.variables[name] = value
        return UNKNOWN if value is None else value

    def _output(self, node: Node, scope: _Scope) -> str:
        """What one of the few commands prints that file names are made with."""
        inner = node.named_children
        words = self._words(inner[0].named_children, scope) if [n.type for n in inner] == ["command"] else []
        match words:
            case ["date", written] if written.startswith("+") and "}" not in written:
                return f"{FIELD}{{{written[1:].replace('%', FIELD)}}}"
            case ["hostname", *_]:
                return FIELD + "N"
            case ["whoami"] | ["id", "-un"]:
                return FIELD + "u"
            case ["seq", *_]:
                return FIELD + "t"
            case ["pwd", *_]:
                return scope.variables["PWD"]
            case ["realpath", path] | ["readlink", "-f", path]:
                return _resolve(scope.variables["PWD"], path)
            case ["dirname", path] if "/" in path:
                return posixpath.dirname(path)
            case ["basename", path]:
                return posixpath.basename(path)
        return UNKNOWN


def _operands(test: Node) -> Iterator[Node]:
    left = test.named_children[::-1]
    while left:
        if (node := left.pop()).type in ("unary_expression", "binary_expression"):
            left += node.named_children[::-1]
        else:
            yield node


def _are_unknown(values: Sequence[str]) -> bool:
    """Whether only the running job knows how many values a `for` loop has."""
    return not values or any(value in (UNKNOWN, FIELD + "t") or "*" in value for value in values)


def _resolve(directory: str, path: str) -> str:
    return path if path.startswith(ROOTS) else f"{directory}/{path}"


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def _unescape(raw: bytes) -> str:
    return re.sub(r'\\(?:\n|([$`"\\]))', lambda match: match[1] or "", raw.decode(errors="surrogateescape"))
