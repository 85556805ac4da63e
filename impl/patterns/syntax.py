"""Parse an Oniguruma or fancy-regex pattern into dialect-free parts, or refuse it."""

import re
from dataclasses import dataclass, replace
from typing import NoReturn

from tokspec.impl.errors import UnsupportedError, brief
from tokspec.impl.patterns import classes
from tokspec.impl.patterns.classes import Dialect
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import ANY, CODE_SPACE, CharSet
from tokspec.spec import implements

MAX_LENGTH = 100_000
MAX_DEPTH = 50
MAX_UNROLLED = 200_000  # the engine writes out the required repeats of a counted group

Part = str | CharSet
"""Either structure, in the syntax of Python's `regex`, or the set that one character is from."""

_NEWLINE = CharSet.of("\n")
_CONTROL_ESCAPES = dict(zip("tnrfvae", "\t\n\r\f\v\a\x1b", strict=True))
_COUNT = re.compile(r"\{([0-9]{0,6})(,?)([0-9]{0,6})\}")
_FLAGS = re.compile(r"\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])")
_NAMED_GROUP = re.compile(r"\?(?:P?<(\w+)>|'(\w+)')")
_CODE_POINT = re.compile(r"x\{([0-9a-fA-F]{1,8})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})")
_PROPERTY = re.compile(r"\{(\^?)([^}]*)\}")
_POSIX = re.compile(r"\[:(\^?)([a-z]+):\]")


@dataclass(frozen=True)
class Fragment:
    """A parsed stretch of pattern."""

    parts: tuple[Part, ...]
    nullable: bool = False  # whether it can match without consuming anything
    size: int = 1


@dataclass(frozen=True)
class _Flags:
    ignore_case: bool = False
    dot_all: bool = False
    multi_line: bool = False
    extended: bool = False


@implements("PAT-1")
def parse(source: str, dialect: Dialect, version: str = ucd.PATTERN_VERSION) -> Fragment:
    """Return the meaning of `source`, with classes taken from Unicode `version`."""
    parser = _Parser(source, dialect, version)
    if len(source) > MAX_LENGTH:
        parser.refuse(f"it is longer than {MAX_LENGTH:,} characters")
    found = parser.alternatives(_Flags(multi_line=dialect == "oniguruma"), depth=0)
    if parser.at < len(source):
        parser.refuse("an unmatched ')'")
    if found.size > MAX_UNROLLED:
        parser.refuse("its repeat counts are too large")
    return found


def classes_in_fancy_regex(source: str) -> list[tuple[int, int, CharSet]]:
    """Return the places in an Oniguruma pattern where fancy-regex has another set, with it."""
    parser = _Parser(source, "oniguruma", ucd.PATTERN_VERSION)
    parser.alternatives(_Flags(multi_line=True), depth=0)
    return parser.in_fancy_regex


def _assertion(*parts: Part) -> Fragment:
    return Fragment(parts, nullable=True)


class _Parser:
    def __init__(self, source: str, dialect: Dialect, version: str) -> None:
        self.source, self.dialect, self.version = source, dialect, version
        self.oniguruma = dialect == "oniguruma"
        self.at = 0
        self.has_named_group = False
        self.closed_groups = 0
        self.in_fancy_regex: list[tuple[int, int, CharSet]] = []
        self.folded_run = ""

    def refuse(self, what: str) -> NoReturn:
        raise UnsupportedError(
            f"the pattern {brief(self.source)} is not reproduced: {what} (at offset {self.at})"
        )

    def peek(self) -> str:
        return self.source[self.at : self.at + 1]

    def take(self, expected: str) -> bool:
        found = self.source.startswith(expected, self.at)
        self.at += len(expected) * found
        return found

    def take_match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.source, self.at):
            self.at = found.end()
        return found

    def next_character(self) -> str:
        character = self.peek() or self.refuse("it ends too early")
        self.at += 1
        return character

    def alternatives(self, flags: _Flags, depth: int) -> Fragment:
        if depth > MAX_DEPTH:
            self.refuse(f"groups nest more than {MAX_DEPTH} deep")
        parts: list[Part] = []
        any_nullable, nullable, size = False, True, 0
        while self.skip_blanks(flags) not in ("", ")"):
            if self.take("|"):
                parts.append("|")
                any_nullable, nullable, self.folded_run = any_nullable or nullable, True, ""
                continue
            switch = _FLAGS.match(self.source, self.at + 1) if self.peek() == "(" else None
            if switch and switch[3] == ")":
                self.at = switch.end()
                flags = self.switched(flags, switch)
                if not self.oniguruma:
                    continue
                # Oniguruma reads `a(?i)b|c` as `a(?i:b|c)`.
                rest = self.alternatives(flags, depth + 1)
                item = replace(rest, parts=("(?:", *rest.parts, ")"))
            else:
                item = self.repeated(self.atom(flags, depth), flags)
            parts += item.parts
            nullable, size = nullable and item.nullable, size + item.size
        return Fragment(tuple(parts), any_nullable or nullable, size)

    def skip_blanks(self, flags: _Flags) -> str:
        while True:
            if self.take("(?#"):
                while (character := self.next_character()) != ")":
                    self.at += character == "\\"
            elif flags.extended and self.peek() and self.peek() in " \t\n\r\f":
                self.at += 1
            elif flags.extended and self.take("#"):
                self.at = self.source.find("\n", self.at) + 1 or len(self.source)
            else:
                return self.peek()

    def switched(self, flags: _Flags, switch: re.Match[str]) -> _Flags:
        fields = {"i": "ignore_case", "x": "extended"}
        fields |= {"m": "dot_all"} if self.oniguruma else {"s": "dot_all", "m": "multi_line"}
        for letters, value in ((switch[1], True), (switch[2] or "", False)):
            for letter in letters:
                if letter not in fields:
                    self.refuse(f"the flag {letter!r}")
                flags = replace(flags, **{fields[letter]: value})
        return flags

    def repeated(self, item: Fragment, flags: _Flags) -> Fragment:
        """Apply the quantifiers that follow `item`."""
        repeats = 0
        while quantifier := self.quantifier(flags):
            spelling, least = quantifier
            if item.nullable and not (spelling.startswith("?") and item.parts[0] == "(?:"):
                # Engines disagree on when a loop that made no progress stops.
                self.refuse("a repeat of something that can match nothing")
            if (repeats and not self.oniguruma) or repeats > 1:
                self.refuse("a repeat of a repeat")
            body = item.parts if len(item.parts) == 1 else ("(?:", *item.parts, ")")
            size = item.size * max(least, 1)
            possessive = len(spelling) > 1 and spelling.endswith("+")
            parts = ("(?>", *body, spelling[:-1], ")") if possessive else (*body, spelling)
            item = Fragment(parts, item.nullable or least == 0, size)
            repeats += 1
        return item

    @implements("PAT-4")
    def quantifier(self, flags: _Flags) -> tuple[str, int] | None:
        symbol = self.skip_blanks(flags)
        if symbol and symbol in "?*+":
            self.at += 1
            mode = "?" if self.take("?") else "+" if self.take("+") else ""
            return symbol + mode, int(symbol == "+")
        count = _COUNT.match(self.source, self.at)
        if not count or not (count[1] or count[3]):
            return None
        self.at = count.end()
        least = int(count[1] or 0)
        if (not count[2] and count[3]) or (count[3] and int(count[3]) < least):
            self.refuse(f"the count {count[0]}")
        # In Oniguruma `{n}?` and `{n,m}+` are a second repeat, not a lazy or possessive first.
        lazy = (count[2] or not self.oniguruma) and self.take("?")
        mode = "?" if lazy else "+" if not self.oniguruma and self.take("+") else ""
        return f"{{{least}{count[2]}{count[3]}}}{mode}", least

    def atom(self, flags: _Flags, depth: int) -> Fragment:
        character = self.next_character()
        if character == "(":
            return self.group(flags, depth)
        if character in "?*+":
            self.refuse("a repeat of nothing")
        if character in "^$":
            return self.anchor(character, flags)
        if character == ".":
            return Fragment((ANY if flags.dot_all else ~_NEWLINE,))
        if character == "[":
            return Fragment((self.brackets(flags, depth),))
        if character != "\\":
            return self.literal(character, flags)
        if special := self.special_escape(flags):
            return special
        escaped = self.escape(flags, in_brackets=False)
        return self.literal(escaped, flags) if isinstance(escaped, str) else Fragment((escaped,))

    @implements("PAT-4")
    def anchor(self, symbol: str, flags: _Flags) -> Fragment:
        if not flags.multi_line:
            return _assertion(r"\A" if symbol == "^" else r"\Z")
        if symbol == "$":
            return _assertion("(?!", ~_NEWLINE, ")")
        # Oniguruma starts no line after a final newline.
        return _assertion(r"(?:\A|(?<=", _NEWLINE, r")(?!\Z))" if self.oniguruma else "))")

    def literal(self, character: str, flags: _Flags) -> Fragment:
        found = CharSet.of(character)
        if not flags.ignore_case:
            self.folded_run = ""
            return Fragment((found,))
        self.folded_run += ucd.mapping("simple_fold").get(character, character)
        if self.oniguruma and self.folded_run.endswith(tuple(ucd.mapping("full_fold").values())):
            self.refuse("case-insensitive text that one character folds to, as ß does to ss")
        return Fragment((self.folded(found),))

    def folded(self, characters: CharSet, *, negated: bool = False) -> CharSet:
        closure = classes.case_closure(characters)
        if self.oniguruma and not negated and any(c in closure for c in ucd.mapping("full_fold")):
            self.refuse("a case-insensitive character that folds to several, as ß does to ss")
        return closure

    def group(self, flags: _Flags, depth: int) -> Fragment:
        opening = next((o for o in ("?=", "?!", "?<=", "?<!", "?>") if self.take(o)), None)
        if opening is None:
            opening = ""
            if self.take_match(_NAMED_GROUP):
                self.has_named_group = True
            elif switch := self.take_match(_FLAGS):
                flags, opening = self.switched(flags, switch), "?:"
            elif self.peek() in ("?", "*"):
                self.refuse(f"the group {self.source[self.at - 1 : self.at + 2]!r}")
        body = self.alternatives(flags, depth + 1)
        if not self.take(")"):
            self.refuse("an unclosed group")
        self.closed_groups += not opening
        looks_around = opening[-1:] in ("=", "!")
        return Fragment(("(" + opening, *body.parts, ")"), body.nullable or looks_around, body.size)

    def special_escape(self, flags: _Flags) -> Fragment | None:
        """Read an escape that is not one character: an assertion, `\\R` or a back-reference."""
        letter = self.peek()
        word = classes.word(self.dialect, self.version)
        if letter in ("b", "B") and not self.source.startswith("{", self.at + 1):
            inner, outer = ("(?!", "(?=") if letter == "b" else ("(?=", "(?!")
            found = _assertion(
                *("(?:(?<=", word, ")", inner, word, ")|(?<!", word, ")", outer, word, "))")
            )
        elif letter in ("A", "z"):
            found = _assertion(r"\A" if letter == "A" else r"\Z")
        elif letter == "Z" and self.oniguruma:
            found = _assertion("(?=", _NEWLINE, r"?\Z)")
        elif letter == "R":
            breaks = CharSet.parse("A-D 85 2028-2029")
            found = Fragment(("(?>", CharSet.of("\r"), _NEWLINE, "|", breaks, ")"))
        elif letter and letter in "123456789":
            if (
                flags.ignore_case
                or self.has_named_group
                or int(letter) > self.closed_groups
                or self.source[self.at + 1 :][:1].isdigit()
            ):
                self.refuse("this kind of back-reference")
            found = Fragment((f"\\g<{letter}>",))
        else:
            return None
        self.at += 1
        return found

    def escape(self, flags: _Flags, *, in_brackets: bool) -> str | CharSet:
        """Read an escape that stands for one character or for a class."""
        if point := self.take_match(_CODE_POINT):
            value = int(point[1] or point[2] or point[3], 16)
            if value >= CODE_SPACE or (self.oniguruma and point[3] and value > 0x7F):
                self.refuse(f"the escape \\{point[0]}, which is not a code point")
            return chr(value)
        letter = self.next_character()
        if letter in _CONTROL_ESCAPES:
            return _CONTROL_ESCAPES[letter]
        if letter in "sdwhSDWH":
            found = classes.shorthand(
                letter.lower(), self.dialect, self.version, in_brackets=in_brackets
            )
            return ~found if letter.isupper() else found
        if letter in "pP":
            return self.property(flags, negated=letter == "P", in_brackets=in_brackets)
        if (letter.isascii() and letter.isalnum()) or (letter in "<>" and not self.oniguruma):
            self.refuse(f"the escape \\{letter}")
        return letter

    def property(self, flags: _Flags, *, negated: bool, in_brackets: bool) -> CharSet:
        start = self.at - len("\\p")
        braced = self.take_match(_PROPERTY)
        if not braced and self.oniguruma:
            self.refuse("\\p without braces")
        name = braced[2] if braced else self.next_character()
        found = classes.named(name, self.dialect, self.version)
        if found is None:
            self.refuse(f"the property {brief(name)}")
        if self.oniguruma and name.lower() == "word":
            found = classes.word(self.dialect, self.version, in_brackets=in_brackets)
        negated = negated != bool(braced and braced[1])
        if flags.ignore_case and (closure := classes.case_closure(found)) != found:
            if not self.oniguruma:
                found = closure
            elif not in_brackets:
                self.in_fancy_regex.append((start, self.at, ~closure if negated else closure))
        return ~found if negated else found

    def brackets(self, flags: _Flags, depth: int, *, nested: bool = False) -> CharSet:
        if depth > MAX_DEPTH:
            self.refuse(f"classes nest more than {MAX_DEPTH} deep")
        negated = self.take("^")
        found = self.bracket_union(flags, depth, first=True)
        while self.take("&&"):
            found &= self.bracket_union(flags, depth, first=False)
        self.at += 1
        self.folded_run = ""
        if flags.ignore_case and not (nested and self.oniguruma):
            found = self.folded(found, negated=negated)
        return ~found if negated else found

    def bracket_union(self, flags: _Flags, depth: int, *, first: bool) -> CharSet:
        members: list[CharSet] = []
        while not self.source.startswith(("]", "&&"), self.at) or (first and not members):
            if not self.oniguruma and self.source.startswith(("--", "~~"), self.at):
                self.refuse("a class difference")
            low = self.bracket_member(flags, depth)
            if self.peek() == "-" and not self.source.startswith(("-]", "-&&"), self.at):
                self.at += 1
                high = self.bracket_member(flags, depth)
                if not isinstance(low, str) or not isinstance(high, str) or low > high:
                    self.refuse("a range that does not run from one character up to another")
                low = CharSet((ord(low), ord(high) + 1))
            members.append(CharSet.of(low) if isinstance(low, str) else low)
        if not members:
            self.refuse("an empty side of &&")
        found = CharSet.union(members)
        return self.folded(found) if flags.ignore_case and not self.oniguruma else found

    def bracket_member(self, flags: _Flags, depth: int) -> str | CharSet:
        if name := self.take_match(_POSIX):
            found = classes.posix(name[2], self.dialect, self.version)
            if found is None:
                self.refuse(f"the class {name[0]}")
            narrow = classes.posix(name[2], "fancy_regex", self.version) or found
            self.in_fancy_regex.append((*name.span(), ~narrow if name[1] else narrow))
            return ~found if name[1] else found
        character = self.next_character()
        if character == "[":
            return self.brackets(flags, depth + 1, nested=True)
        return self.escape(flags, in_brackets=True) if character == "\\" else character
