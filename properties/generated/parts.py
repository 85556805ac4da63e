"""The parts that generated tokenizers of every format are made of.

Each choice puts its simplest outcome first or lowest, which is where Hypothesis shrinks to.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import TypeVar

from tokspec.impl.formats import split_patterns
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.splitters import GPT2_PATTERN

_T = TypeVar("_T")

# All of these are older than the oldest Unicode table of any engine.
CHARACTERS = "c1.A'\né\u0301中\t#<>_sßΣİſ²ﬁ🙂\r\xa0\u200d\u3000\0\x85한ｶ" + MARKER
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
REAL_PATTERNS = (GPT2_PATTERN, split_patterns.QWEN2, split_patterns.LLAMA3, split_patterns.O200K)
_CLASSES = (
    *("a", "b", " ", r"\s", r"\S", r"\w", r"\W", r"\d", ".", "[ab]", "[^a]", r"\n", r"\p{L}"),
    *(r"\p{N}", r"\p{P}", r"\p{Lu}", r"\P{Ll}", r"\p{M}", r"\p{Han}", r"[^\s\p{L}]", r"[\w']"),
    *("[[:alpha:]]", "[[:punct:]]", r"[\p{L}&&[^a]]", "[a-c1]", "é", r"\x{301}", r"\h", r"\."),
)
_REPEATS = ("+", "*", "?", "{2}", "{1,3}", "+?", "++", "{1,2}+", "{2,}", "??")
_ASSERTIONS = ("^", "$", r"\b", r"\B", r"\A", r"\z", "(?=a)", r"(?!\S)", "(?<=a)", r"(?<!\s)")
_GROUPS = ("(?:", "(", "(?i:", "(?>")
_CONTROLS = ("<s>", "</s>", "<s>a", "<a>", "<|x|>", "[X]", "<", "<A>")


class Sketch:
    """The random source, and what has been chosen so far that texts should be made of."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.letters = list(dict.fromkeys(["a", "b", " ", *self.some(CHARACTERS, 5)]))
        self.atoms = list(self.letters)
        self.pattern: str | None = None
        self.special_tokens: Mapping[str, int] | None = None

    def one_in(self, count: int) -> bool:
        return self.rng.randrange(count) == count - 1

    def flag(self) -> bool:
        return self.one_in(2)

    def one(self, *options: _T) -> _T:
        return self.rng.choice(options)

    def some(self, options: Sequence[_T], most: int, least: int = 0) -> list[_T]:
        return self.several(lambda: self.rng.choice(options), most, least)

    def several(self, make: Callable[[], _T], most: int, least: int = 0) -> list[_T]:
        return [make() for _ in range(self.rng.randint(least, most))]

    def word(self, most: int = 3, least: int = 1) -> str:
        return "".join(self.some(self.letters, most, least))

    def text(self) -> str:
        def atom() -> str:
            if self.one_in(12):
                return self.rng.choice(CHARACTERS)
            return self.rng.choice(self.letters if self.flag() else self.atoms)

        return "".join(self.several(atom, 9))

    def regex(self, depth: int = 2) -> str:
        return "|".join(self.several(lambda: self._branch(depth), 2, 1))

    def _branch(self, depth: int) -> str:
        def item() -> str:
            if self.one_in(8):
                return self.rng.choice(_ASSERTIONS)
            if depth and self.one_in(6):
                return f"{self.rng.choice(_GROUPS)}{self.regex(depth - 1)}){self.one('', '?')}"
            return self.rng.choice(_CLASSES) + (self.rng.choice(_REPEATS) if self.flag() else "")

        return "".join(self.several(item, 3, 1))

    def alphabet(self, spelling: str) -> list[str]:
        """Return the symbols that the letters reach a model as: `bytes`, `markers` or `text`."""
        text = "".join(self.letters)
        if spelling == "bytes":
            text = byte_table.spell(text.encode())
        return list(dict.fromkeys(text.replace(" ", MARKER) if spelling == "markers" else text))

    def merges(self, symbols: Iterable[str], prefix: str = "") -> list[tuple[str, str]]:
        """Return merges of the symbols and of each other's results, in an order that can work."""
        parts, merges = list(symbols), []
        for _ in range(self.rng.randint(0, 16)):
            left = self.rng.choice(parts)
            right = self.rng.choice([part for part in parts if part.startswith(prefix)] or [""])
            if right and len(left + right) <= 12:
                merges.append((left, right))
                parts.append(left + right[len(prefix) :])
        return merges

    def disordered(self, items: list[_T]) -> list[_T]:
        """Return the items, at times with some repeated or out of place."""
        items = list(items)
        for _ in range(self.rng.randint(0, 4) if items and self.one_in(3) else 0):
            at = self.rng.randrange(len(items))
            items.insert(
                self.rng.randint(0, len(items) - 1), items[at] if self.flag() else items.pop(at)
            )
        return items

    def scores(self, count: int) -> list[float]:
        """Return scores that tie exactly, that nearly do when summed, or that are all different."""
        step = self.one(1.0, 0.1, 1 / 3, 0.0137)
        return [-step * self.rng.randint(1, 4 if step > 0.05 else 900) for _ in range(count)]

    def added_contents(self) -> list[str]:
        """Return texts for added tokens, which overlap each other and the vocabulary."""
        contents = self.several(lambda: self.word() if self.flag() else self.one(*_CONTROLS), 4)
        self.atoms += [*contents, *contents, *(content[:-1] for content in contents)]
        return contents

    def mention(self, tokens: Iterable[str], spelling: str) -> None:
        """Let texts hold what these tokens stand for."""
        for token in tokens:
            if spelling == "bytes":
                token = (byte_table.read(token) or b"").decode(errors="ignore")
            self.atoms.append(token.replace(MARKER, " ").removeprefix("##").removesuffix("</w>"))

    def charsmap(self) -> bytes:
        keys = [word for word in self.several(lambda: self.word(2), 4, 1) if "\0" not in word]
        return compile_charsmap({key: self.word(2, 0).replace("\0", "") for key in keys})


def compile_charsmap(rules: Mapping[str, str]) -> bytes:
    """Return SentencePiece's double-array trie for the rules, with a block for each node."""
    keys = {key.encode(): value.encode() for key, value in rules.items()}
    nodes = sorted({b""} | {key[:end] for key in keys for end in range(len(key) + 1)})
    blocks = {node: 256 * number for number, node in enumerate(nodes, 1)}
    value_flag = 1 << 31  # no byte matches a unit that has it
    units, replacements = [value_flag] * 256 * (len(nodes) + 1), b"\0"
    for node, block in blocks.items():
        at, label = (blocks[node[:-1]] ^ node[-1], node[-1]) if node else (0, 0)
        units[at] = (at ^ block) << 10 | (node in keys) << 8 | label
        if node in keys:
            units[block] = value_flag | len(replacements)
            replacements += keys[node] + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacements
