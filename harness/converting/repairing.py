"""`tokspec repair`: copy a GGUF with its tokenizer keys put right and everything else untouched."""

import os
import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from tokspec import outputs
from tokspec.converting import chat_corrections, corrections
from tokspec.diffing.comparison import Model, definition_of, judge, renamed
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError, UsageError
from tokspec.impl.formats.gguf import container as gguf_container
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import DEFAULT_ALIGNMENT, Metadata, Scanner, Value
from tokspec.impl.formats.gguf.keys import Keys
from tokspec.loading import GivenTemplates
from tokspec.reports.records import Result
from tokspec.runner.job import Progress, no_progress

BUFFER_BYTES = 4 << 20
MAX_ALIGNMENT = 1 << 24


@dataclass(frozen=True)
class _Layout:
    metadata: Metadata
    head: bytearray
    """The file's bytes up to the end of its tensors' descriptions."""
    alignment: int
    data_start: int
    data_bytes: int


def repair(
    gguf: str | os.PathLike[str],
    source: Model,
    output: str | os.PathLike[str],
    *,
    force: bool = False,
    native: bool = True,
    chat_template: str | os.PathLike[str] = "keep",
    progress: Progress = no_progress,
) -> Result:
    """Write a copy of `gguf` that tokenizes as `source` does, so far as a GGUF can.

    The result is that of `diff` on the copy, with the changed keys as its facts. If it fails,
    nothing is written. The stop tokens are put right too. `chat_template` is `keep` for the GGUF's
    own, if it has one, `source`, or a file.
    """
    started, path, output = time.time(), Path(gguf), Path(output)
    if not path.is_file():
        raise LoadError(f"{path}: no such file; repair needs a local GGUF")
    definition = definition_of(source)
    given = None if chat_template in ("keep", "source") else GivenTemplates.of(chat_template)
    definition = given.applied_to(definition) if given else definition
    outputs.require_free(
        output,
        [path, given.argument if given else None, *outputs.files_of_model(definition.source.path)],
        force=force,
    )
    with path.open("rb") as file:
        layout = _scan(file, path.name)
        old, has_tensors = layout.metadata.values, layout.metadata.tensor_count > 0
        keys = Keys(old, path.name)
        if not keys.tokens:
            gguf_reader.kind_of(keys)  # raises, and says why there are none
        progress("working out the keys", 0, 1)
        new = corrections.corrected(keys, definition, has_tensors=has_tensors)
        if chat_template != "keep":
            new = chat_corrections.with_templates(new, definition)
        new = chat_corrections.with_stop_tokens(new, definition)
        result = _verify(definition, new, output, native, progress)
        result = _with_kept_template(result) if chat_template == "keep" else result
        summary = (
            f"Wrote nothing: the repaired keys would still not match {definition.source.name}."
        )
        if result.verdict == "pass":
            _copy(file, layout, _head(layout, new), output, progress)
            outcome = "no fault is left" if result.comparison == "different" else result.comparison
            summary = f"Wrote {output} and compared it with its source: {outcome}."
    return replace(
        result,
        command="repair",
        summary=summary,
        facts=corrections.changes(old, new) or {"keys changed": "none"},
        models=(
            result.models[0],
            replace(result.models[1], argument=str(output), sha256="", identity=""),
        ),
        seconds=time.time() - started,
    )


def _with_kept_template(result: Result) -> Result:
    excuse = "the GGUF's own template was kept; --chat-template source replaces it"
    findings = (
        replace(one, severity="note", excuse=excuse)
        if one.cause and one.cause.id == "chat-template-differs"
        else one
        for one in result.findings
    )
    return concluded(replace(result, findings=tuple(findings)))


def _scan(file: BinaryIO, name: str) -> _Layout:
    size = os.fstat(file.fileno()).st_size
    scanner = Scanner(file.read, size, name)
    metadata = scanner.metadata()
    offsets = scanner.tensor_offsets(metadata.tensor_count)
    stated = metadata.values.get("general.alignment")
    alignment = stated.data if stated else DEFAULT_ALIGNMENT
    if type(alignment) is not int or not 0 < alignment <= MAX_ALIGNMENT:
        raise LoadError(f"{name}: general.alignment is damaged; convert the model again")
    start = scanner.at + -scanner.at % alignment
    if offsets and start + max(offsets) > size:
        raise LoadError(f"{name} is truncated: it ends before its last tensor; download it again")
    del scanner.data[scanner.at :]
    return _Layout(
        metadata=metadata,
        head=scanner.data,
        alignment=alignment,
        data_start=start,
        data_bytes=max(size - start, 0),
    )


def _verify(
    source: Definition, values: dict[str, Value], output: Path, native: bool, progress: Progress
) -> Result:
    alone = gguf_container.unsharded(values)
    with tempfile.TemporaryDirectory() as folder:
        (trial := Path(folder, "repaired.gguf")).write_bytes(gguf_container.pack_file(alone))
        name = output.name + " (new)" * (output.name == source.source.name)
        return judge(
            source, renamed(gguf_reader.read(trial), name), native=native, progress=progress
        )


def _head(layout: _Layout, values: dict[str, Value]) -> bytes:
    """Return all that comes before the tensors' data. Entries that stay are copied as bytes."""
    old = layout.metadata
    parts = [
        gguf_container.pack_header(
            old.tensor_count, len(values), version=old.version, order=old.order
        )
    ]
    for key, value in values.items():
        if value is old.values.get(key):
            parts.append(bytes(layout.head[slice(*old.spans[key])]))
        else:
            parts.append(gguf_container.pack_entry(key, value, old.order))
    # Offsets count from the start of the data, so the descriptions hold wherever that moves to.
    head = b"".join([*parts, layout.head[old.end :]])
    return head + bytes(-len(head) % layout.alignment)


def _copy(file: BinaryIO, layout: _Layout, head: bytes, output: Path, progress: Progress) -> None:
    with outputs.writing(output, replace_tokenizer=True) as copy:
        needed, free = len(head) + layout.data_bytes, shutil.disk_usage(output.parent).free
        if needed > free:
            raise UsageError(
                f"{output} needs {needed:,} bytes and its disk has {free:,}; "
                "free some, or write it elsewhere"
            )
        copy.write(head)
        file.seek(layout.data_start)
        done = 0
        while chunk := file.read(BUFFER_BYTES):
            copy.write(chunk)
            done += len(chunk)
            progress("copying tensors", done, layout.data_bytes)
        if done != layout.data_bytes:
            raise LoadError(f"{file.name} changed while it was being copied; run the repair again")
