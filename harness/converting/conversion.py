"""`tokspec convert`: write a tokenizer in another format, once `diff` has passed the output."""

import json
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tokspec import outputs
from tokspec.converting.chat_corrections import with_stop_tokens
from tokspec.diffing import best_conversion
from tokspec.diffing.comparison import Model, definition_of, judge, renamed
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError, UsageError, brief
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf import writer as gguf_writer
from tokspec.impl.formats.gguf.container import pack_file, unsharded
from tokspec.impl.formats.hf_json import writer as json_writer
from tokspec.impl.formats.ranks import rank_file
from tokspec.oracles import tiktoken_setup
from tokspec.reports.records import Result
from tokspec.runner.job import Progress, no_progress

FORMATS = ("json", "gguf", "tiktoken")


def convert(
    source: Model,
    destination: str | os.PathLike[str],
    *,
    to: str | None = None,
    accept_loss: bool = False,
    force: bool = False,
    native: bool = True,
    progress: Progress = no_progress,
) -> Result:
    """Write `source` as a tokenizer.json, a vocabulary-only GGUF or a rank file.

    `to` is one of `FORMATS`, by default the destination's extension. If an input is found on which
    the output differs, nothing is written and the result fails, unless `accept_loss` is on.
    """
    started, output = time.time(), Path(destination)
    format = to or output.suffix.removeprefix(".").lower()
    if format not in FORMATS:
        what = f"the format {brief(to)} is unknown" if to else f"{output.name} names no format"
        raise UsageError(f"{what}; end the name in, or give --to, one of {', '.join(FORMATS)}")
    definition = definition_of(source)
    outputs.require_free(output, outputs.files_of_model(definition.source.path), force=force)
    progress("converting", 0, 1)
    data = _render(definition, format)
    with tempfile.TemporaryDirectory() as folder:
        (trial := Path(folder, f"trial.{format}")).write_bytes(data)
        written, remarks = _read_back(trial, definition)
        name = output.name + " (new)" * (output.name == definition.source.name)
        result = judge(
            definition, renamed(written, name), strict=True, native=native, progress=progress
        )
    result = _summed_up(result, output, accept_loss=accept_loss)
    if result.verdict == "pass":
        outputs.write(output, data, replace_tokenizer=True)
    if definition.source.chat_templates and format != "gguf":
        remarks.append("The chat template is not copied: this format has no place for it.")
    models = (result.models[0], replace(result.models[1], argument=str(output)))
    remarks += result.not_checked
    return replace(result, models=models, not_checked=tuple(remarks), seconds=time.time() - started)


def _render(definition: Definition, format: str) -> bytes:
    if format == "json":
        return json.dumps(
            json_writer.to_document(definition), ensure_ascii=False, indent=2
        ).encode()
    if format == "tiktoken":
        return rank_file.to_text(definition).encode()
    if keys := best_conversion.keys_of(definition):
        return pack_file(unsharded(keys.values))
    return pack_file(with_stop_tokens(gguf_writer.file_values(definition), definition))


def _read_back(path: Path, definition: Definition) -> tuple[Definition, list[str]]:
    try:
        return load_definition(path), []
    except UsageError:  # a rank file that is not a published one
        try:
            pattern = tiktoken_setup.pattern_of(replace(definition, normalizers=()))
        except UnsupportedError as reason:
            raise UnsupportedError(
                f"a rank file cannot stand for {definition.source.name}, because of tiktoken: "
                f"{reason}; write a tokenizer.json or a GGUF"
            ) from None
        remark = (
            f"A rank file does not hold its split pattern. It was checked with this one: {pattern}"
        )
        return load_definition(path, pattern=pattern), [remark]


def _summed_up(result: Result, output: Path, *, accept_loss: bool) -> Result:
    findings = [
        replace(one, summary="", cause=one.cause and replace(one.cause, fix=""))
        for one in result.findings
    ]
    losses = [one.cause.title for one in findings if one.severity == "fault" and one.cause]
    named = "; ".join(title[0].lower() + title[1:] for title in dict.fromkeys(losses))
    summary = f"Wrote {output} and compared it with its source: {result.comparison}."
    if losses and accept_loss:
        summary = f"Wrote {output}, with these losses: {named}."
        findings = [
            replace(one, severity="note", excuse=one.excuse or "the loss was accepted")
            for one in findings
        ]
    elif losses:
        summary = (
            f"Wrote nothing, as the conversion is lossy: {named}. --accept-loss writes it anyway."
        )
    result = concluded(replace(result, command="convert", findings=tuple(findings)))
    if result.verdict == "inconclusive":
        summary = "Wrote nothing, as the comparison with its source is incomplete."
    return replace(result, summary=summary)
