"""A first attempt at byte-level BPE. It passes on English, and has three bugs on purpose:

    tokspec check builtin:bytes.json --subject py:naive_port:Port

- Only added tokens marked `special` are cut out, so `<think>` falls apart.
- `\\s` in the split pattern is ASCII only, as it is in Java's, Go's and C++'s regexes.
- Each token is decoded by itself, which ruins a character that spans two.
"""

import json
import re
from heapq import heappop, heappush
from pathlib import Path

import regex

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
LETTERS = {b: chr(b) for b in PRINTABLE} | {b: chr(256 + n) for n, b in enumerate(OTHERS)}
BYTES = {letter: byte for byte, letter in LETTERS.items()}


class Port:
    name = "naive"

    def __init__(self, model_path):
        file = json.loads(Path(model_path).read_text(encoding="utf-8"))
        self.ids = file["model"]["vocab"]
        pairs = (m.split(" ") if isinstance(m, str) else m for m in file["model"]["merges"])
        self.ranks = {tuple(pair): rank for rank, pair in enumerate(pairs)}
        self.added = {token["id"]: token["content"] for token in file["added_tokens"]}
        self.specials = {t["content"]: t["id"] for t in file["added_tokens"] if t["special"]}
        self.tokens = {id: token for token, id in self.ids.items()}
        steps = file["pre_tokenizer"].get("pretokenizers", [])
        source = next((s["pattern"]["Regex"] for s in steps if s["type"] == "Split"), GPT2)
        self.pattern = regex.compile(
            source.replace(r"\s", r"[\t-\r ]").replace(r"\S", r"[^\t-\r ]"), regex.V1
        )

    def encode(self, text):
        ids = []
        for part in re.split(f"({'|'.join(map(re.escape, self.specials))})", text):
            if part in self.specials:
                ids.append(self.specials[part])
                continue
            for piece in self.pattern.findall(part):
                ids += [self.ids[token] for token in self.merge(piece)]
        return ids

    def merge(self, piece):
        parts = [LETTERS[byte] for byte in piece.encode()]
        end, heap = len(parts), []
        before, after = [*range(-1, end)], [*range(1, end + 1)]

        def rank(at):
            is_pair = at >= 0 and parts[at] and after[at] < end
            return self.ranks.get((parts[at], parts[after[at]])) if is_pair else None

        def offer(*places):
            for at in places:
                if rank(at) is not None:
                    heappush(heap, (rank(at), at))

        offer(*range(end))
        while heap:
            best, at = heappop(heap)
            if rank(at) == best:
                gone = after[at]
                parts[at], parts[gone] = parts[at] + parts[gone], ""
                after[at], before[after[gone]] = after[gone], at
                offer(before[at], at)
        return [part for part in parts if part]

    def decode(self, ids):
        return "".join(self.added.get(id) or self.text_of(self.tokens[id]) for id in ids)

    def text_of(self, token):
        return bytes(BYTES[letter] for letter in token).decode(errors="replace")
