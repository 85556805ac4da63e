"""Tiny tokenizers drawn at random, each with texts that suit it.

    @given(generated.tokenizers())
    def test_my_port(made):
        with tempfile.TemporaryDirectory() as folder:
            path = made.write(Path(folder))
            ...

`generate(seed)` gives the same without Hypothesis. They have what real files seldom do: odd merge
lists, tied scores, overlapping added tokens, and components in any combination.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from hypothesis import strategies as st

from tokspec.impl.definition import Definition, Format
from tokspec.impl.formats.detect import load_definition
from tokspec.properties.generated import hf_json as generated_json
from tokspec.properties.generated import other_formats
from tokspec.properties.generated.parts import Sketch

TEXTS = 24
_WRITERS: dict[Format, tuple[str, Callable[[Sketch], bytes]]] = {
    "tokenizer.json": ("tokenizer.json", generated_json.version_1),
    "tokenizer.json 2.0": ("tokenizer.json", generated_json.version_2),
    "SentencePiece": ("tokenizer.model", other_formats.sentencepiece),
    "rank file": ("ranks.tiktoken", other_formats.rank_file),
    "tekken.json": ("tekken.json", other_formats.tekken),
    "GGUF": ("vocab.gguf", other_formats.gguf),
}
FORMATS = tuple(_WRITERS)


@dataclass(frozen=True)
class Generated:
    """A tokenizer file that has yet to be written, and texts made of what it knows."""

    format: Format
    file_name: str
    content: bytes
    texts: tuple[str, ...]
    pattern: str | None = None
    special_tokens: Mapping[str, int] | None = field(default=None, hash=False)
    """A rank file holds neither these nor its pattern. Every other format needs no more."""

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / self.file_name).write_bytes(self.content)
        return path

    def load(self, folder: Path) -> Definition:
        """Write the file and read it. A few are refused by name, with `UnsupportedError`."""
        path = self.write(folder)
        return load_definition(path, pattern=self.pattern, special_tokens=self.special_tokens)


def generate(seed: int | Random, formats: Sequence[Format] = FORMATS) -> Generated:
    """Return the tokenizer of this seed, in one of `formats`."""
    sketch = Sketch(seed if isinstance(seed, Random) else Random(seed))
    format = sketch.rng.choice(formats)
    file_name, writer = _WRITERS[format]
    content = writer(sketch)
    texts = tuple(sketch.text() for _ in range(TEXTS))
    return Generated(
        format=format,
        file_name=file_name,
        content=content,
        texts=texts,
        pattern=sketch.pattern,
        special_tokens=sketch.special_tokens,
    )


def tokenizers(formats: Sequence[Format] = FORMATS) -> st.SearchStrategy[Generated]:
    """Tokenizers that shrink towards few tokens, no components and short texts."""
    return st.randoms(use_true_random=False).map(lambda rng: generate(rng, formats))
