"""Write vectors as JSON Lines, or as llama.cpp's `.inp` and `.out`."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tokspec.corpus import INP_MARKER, Corpus
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.oracles.engine import Engine, EngineError
from tokspec.oracles.engine_spec import OtherModelSpec, parse_engine
from tokspec.oracles.operations import ENCODE, PLAIN, PLAIN_WRAPPED, WRAPPED
from tokspec.oracles.operations.chats import NOW
from tokspec.oracles.registry import CHAT_ORACLE, default_oracles, open_engine
from tokspec.oracles.transport.protocol import start_fields
from tokspec.outputs import writing
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.inputs.sweeps.base import Profile
from tokspec.properties.model_context import ModelContext
from tokspec.properties.unstated_inputs import states_spans
from tokspec.runner.job import Progress, no_progress
from tokspec.runner.result_builder import version
from tokspec.vectors import chats, choosing, encodings
from tokspec.vectors.choosing import Cover, Shape
from tokspec.vectors.confirming import Confirmer, Vector

SCHEMA = 1
JSON_LINES = Shape((ENCODE, PLAIN, WRAPPED, PLAIN_WRAPPED), decoding=True)
LLAMA_CPP = Shape((PLAIN,), decoding=False, holds=lambda text: INP_MARKER not in text)


@dataclass(frozen=True)
class WrittenVectors:
    """What `tokspec vectors` wrote, for its summary."""

    paths: tuple[Path, ...]
    count: int
    cover: Cover
    confirmer: Confirmer
    left_out: list[str]
    """Sentences on the oracles that were not used."""


def llama_paths(output: Path) -> tuple[Path, Path]:
    stem = output.name.removesuffix(".inp").removesuffix(".out")
    return output.with_name(f"{stem}.inp"), output.with_name(f"{stem}.out")


def export(
    definition: Definition,
    output: Path,
    *,
    shape: Shape = JSON_LINES,
    oracles: Sequence[str] = (),
    profile: Profile | None = None,
    corpus: Corpus | None = None,
    progress: Progress = no_progress,
) -> WrittenVectors:
    """Write the cover, then the corpus, then all of `profile`. A failure leaves no file."""
    with ExitStack() as stack:
        engines, left_out = _started(stack, definition, oracles)
        confirmer = Confirmer(ModelContext(definition), engines)
        cover = Cover(confirmer, shape)
        vectors: Iterable[Vector] = cover.vectors(progress)
        if not vectors:
            raise UsageError(
                f"{' and '.join(engines)} confirmed no answer that this format can hold; "
                "name another --oracle"
            )
        if shape is JSON_LINES and states_spans(definition):
            vectors = encodings.added_to(vectors, confirmer, progress)
        if shape is JSON_LINES and definition.source.chat_templates:
            vectors = chain(vectors, _of_chats(stack, confirmer, left_out, progress))
        if corpus:
            texts = (unit.given[0].inputs for unit in corpus.units())
            own = (choosing.of_texts(confirmer, shape, batch, ()) for batch in texts)
            vectors = chain(vectors, chain.from_iterable(own))
        if profile:
            vectors = chain(vectors, choosing.swept(confirmer, shape, profile, progress))
        if shape is LLAMA_CPP:
            paths: tuple[Path, ...] = llama_paths(output)
            count = _write_llama(paths[0], paths[1], _once_each(vectors))
        else:
            paths, count = (output,), _write_lines(output, confirmer, cover, _once_each(vectors))
    return WrittenVectors(
        paths=paths, count=count, cover=cover, confirmer=confirmer, left_out=left_out
    )


def _of_chats(
    stack: ExitStack, confirmer: Confirmer, left_out: list[str], progress: Progress
) -> list[Vector]:
    """Return the vectors of chats, or add to `left_out` why there are none."""
    context = confirmer.context
    try:
        if problem := facts_of(context).problem:
            raise EngineError(problem)
        renderer = stack.enter_context(open_engine(CHAT_ORACLE, context.definition))
    except EngineError as error:
        if context.definition.source.given_template:
            raise
        left_out.append(f"There are no chats, because {error}.")
        return []
    return [*chats.vectors(confirmer, ChatEngine(context, renderer), progress)]


def _started(
    stack: ExitStack, definition: Definition, named: Sequence[str]
) -> tuple[dict[str, Engine], list[str]]:
    specs, left_out = (list(named), []) if named else default_oracles(definition)
    engines: dict[str, Engine] = {}
    for spec in map(parse_engine, dict.fromkeys(specs)):
        if isinstance(spec, OtherModelSpec):
            raise UsageError(
                f"{spec} is the reference again, so it confirms nothing; name a library"
            )
        try:
            engine = stack.enter_context(closing(open_engine(spec, definition)))
        except EngineError as error:
            if named:
                raise
            left_out.append(f"{spec} was left out: {error}")
            continue
        name, number = engine.info.name, engine.info.version
        engines[f"{name} {number}" if name in engines else name] = engine
    if not engines:
        raise UsageError(" ".join(["no oracle can confirm vectors for this model.", *left_out]))
    return engines, left_out


def _once_each(vectors: Iterable[Vector]) -> Iterator[Vector]:
    seen: set[str] = set()
    for vector in vectors:
        if (id := vector.id) not in seen:
            seen.add(id)
            yield vector


def _line(record: dict[str, object]) -> bytes:
    # Pure ASCII survives any editor, and no reader takes a U+2028 for the end of a line.
    return json.dumps(record).encode("ascii") + b"\n"


def _beyond_encode(vector: Vector) -> dict[str, object]:
    fields: dict[str, Any] = {"chat": vector.chat.data} if vector.chat else {}
    for mode, input, answer in vector.calls:
        if mode.takes_text:
            fields["offsets"] = answer["offsets"]
        else:
            call = {"texts": mode.operation.to_json(input), "options": mode.options}
            fields.setdefault("prepare", []).append(call | answer)
    return fields


def _write_lines(
    output: Path, confirmer: Confirmer, cover: Cover, vectors: Iterable[Vector]
) -> int:
    definition = confirmer.context.definition
    source, count, has_chats = definition.source, 0, False
    with tempfile.TemporaryFile() as body:  # the header comes first, and holds the count
        for vector in vectors:
            count += 1
            record: dict[str, object] = {
                "id": vector.id,
                "clause": vector.clause,
                "text": vector.text,
                "options": vector.mode.options,
                "ids": vector.ids,
                "decoded": vector.decoded,
                "decoded_skip_special": vector.decoded_skipping,
                "confirmed_by": vector.confirmed_by,
                "catches": vector.catches,
            }
            body.write(_line(record | _beyond_encode(vector)))
            has_chats = has_chats or bool(vector.chat)
        name = source.path.name if source.path else source.name
        header: dict[str, object] = {
            "schema": SCHEMA,
            "tokspec": version(),
            "model": {"name": name, "format": source.format, "sha256": source.sha256},
            "oracles": [
                {"name": name, "version": one.info.version, "reads": one.info.reads}
                for name, one in confirmer.oracles.items()
            ],
            "cases": count,
            "misses": cover.missed,
        }
        if has_chats:
            header |= {k: v for k, v in start_fields(definition).items() if k != "model"}
            header["now"] = NOW.isoformat()
        body.seek(0)
        with writing(output) as file:
            file.write(_line(header))
            shutil.copyfileobj(body, file)
    return count


def _write_llama(inputs: Path, outputs: Path, vectors: Iterable[Vector]) -> int:
    count = 0
    with writing(inputs) as texts, writing(outputs) as answers:
        for vector in vectors:
            count += 1
            texts.write(f"{vector.text}\n{INP_MARKER}\n".encode())
            answers.write("".join(f" {id}" for id in vector.ids).encode() + b"\n")
    return count
