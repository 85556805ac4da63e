"""The files and folders of a corpus, as documents and as units of work."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tokspec import outputs
from tokspec.corpus import json_files
from tokspec.corpus.files import DECOMPRESSORS, CorpusFile, NotText, extensions
from tokspec.corpus.formats import TABLE_SUFFIXES, Reader, reader_for
from tokspec.corpus.rows import Summary, inputs_of
from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.errors import TokspecWarning, UsageError, brief
from tokspec.reports.records import Result
from tokspec.spec.plurals import counted

if TYPE_CHECKING:
    from tokspec.runner.job import FixedInputs

Paths = Iterable[str | os.PathLike[str]]

SOURCE = "corpus"
"""What a finding's `found_by` is when a corpus showed it."""
DIGEST = "corpus digest"
"""The fact by which a baseline knows a corpus again."""
# A campaign stores the number of its next unit, so these must stay as they are.
_BATCH_CHARACTERS = 200_000
_BATCH_TEXTS = 2000
_BATCH_CHAT_CHARACTERS = 2_000_000
_MOST_SHOWN = 30
_MOST_FILE_GAPS = 3


class Corpus:
    """Files that have been read through once, so that a bad line is refused before a long run.

    `columns` names those that hold the text in files of records. Each such file needs one of them.
    """

    def __init__(self, paths: Paths, columns: str | Sequence[str] = ()) -> None:
        self._columns = [columns] if isinstance(columns, str) else [*dict.fromkeys(columns)]
        self._readers: list[Reader] = []
        self._summary, self._digest = Summary(), hashlib.sha256()
        for path in dict.fromkeys(map(Path, paths)):
            found = self._add_folder(path) if path.is_dir() else self._add(CorpusFile(path))
            if not found.documents + found.chats:
                if found.without_text.rows:
                    raise UsageError(
                        f"the corpus {path} holds no text: it is null or missing in every row; "
                        "name another --corpus-column, or leave it out"
                    )
                raise UsageError(f"the corpus {path} holds no text; add some, or leave it out")
        missing = [name for name in self._columns if name not in self._summary.present]
        if missing and self._summary.present:
            raise _no_column("the corpus", missing, self._summary)
        if missing:
            _warn(f"the column {_listed(missing)} is not used, as no corpus is a table or records")

    def _add(self, file: CorpusFile) -> Summary:
        reader, found = reader_for(file, self._columns), Summary()
        for input in self._read(reader, found, lines=False):
            found.chats += isinstance(input, Chat)
            found.documents += isinstance(input, str)
            text = input if isinstance(input, str) else input.text
            self._digest.update(text.encode(errors="surrogatepass") + b"\xff")
        if self._columns and found.present and found.present.keys().isdisjoint(self._columns):
            raise _no_column(file.path, self._columns, found)
        self._readers.append(reader)
        self._summary.add(found)
        return found

    def _add_folder(self, folder: Path) -> Summary:
        """Add what can be read. Data sets come with other files, which are no mistake."""
        found, binary, refused = Summary(), [], list[UsageError]()
        for path in _files_below(folder):
            try:
                found.add(self._add(CorpusFile(path, named=False)))
            except NotText:
                binary.append(path)
            except UsageError as error:
                suffix, compression = extensions(path)
                is_data = suffix in TABLE_SUFFIXES or compression in DECOMPRESSORS
                if not is_data and not isinstance(error, _NoColumn):
                    raise
                refused.append(error)
        # The README of a data set is no substitute for its rows.
        lacks_columns = self._columns and not found.present
        if refused and (lacks_columns or not found.documents + found.chats):
            raise refused[0]
        if binary:
            _warn(f"left out as not text: {binary[0]}{_more(len(binary) - 1)}")
        for refusal in refused[:_MOST_FILE_GAPS]:
            _warn(f"left out: {refusal}")
        if others := len(refused[_MOST_FILE_GAPS:]):
            _warn(f"left out {counted(others, 'more file')} of {folder}")
        return found

    def _read(self, reader: Reader, summary: Summary, *, lines: bool) -> Iterator[str | Chat]:
        for item in reader.read(lines):
            yield from [item] if isinstance(item, str) else inputs_of(item, self._columns, summary)

    def _inputs(self, *, lines: bool) -> Iterator[str | Chat]:
        for reader in self._readers:
            yield from self._read(reader, Summary(), lines=lines)

    @property
    def size(self) -> int:
        """How many documents there are."""
        return self._summary.documents

    def documents(self, *, lines: bool = False) -> Iterator[str]:
        """Yield each document; with `lines`, each line of plain text by itself as well."""
        return (input for input in self._inputs(lines=lines) if isinstance(input, str))

    def units(self, as_chats: bool = False) -> Iterator["FixedInputs"]:
        """Yield the text in bounded batches, for `check_run.run(more=...)`.

        With `as_chats`, each text is also sent as a user's message, and each chat whole.
        """
        from tokspec.oracles.operations import CHAT_MODES, DECODE, ENCODE, PLAIN
        from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, distinct
        from tokspec.runner.job import FixedInputs

        for at, (texts, chats) in enumerate(_batches(self._inputs(lines=True))):
            # The other modes add a template or cut a stream up, which more text tests no better.
            modes = (ENCODE, PLAIN, DECODE) if at else EVERY_MODE
            modes += CHAT_MODES * as_chats
            # The chats come last, as a campaign also stores how far into a unit it is.
            whole = [Batch(distinct(chats), CHAT_MODES)] * as_chats
            yield FixedInputs(SOURCE, [Batch(distinct(texts), modes), *whole])

    def facts(self) -> dict[str, str]:
        """Return what was taken beyond the texts that were asked for, for a result's `facts`."""
        found, facts = self._summary, {}
        if found.chats:
            facts["corpus chats"] = f"{found.chats:,}"
        if found.taken:
            taken = _listed([*found.taken])
            facts["corpus columns"] = f"{taken} (there is no 'text'; choose with --corpus-column)"
        return facts

    def gaps(self, *, as_chats: bool = True) -> list[str]:
        """Return a sentence on each thing that was passed over, for a result's `not_checked`."""
        found, gaps = self._summary, [gap for one in self._readers for gap in one.gaps]
        if others := len(gaps[_MOST_FILE_GAPS:]):
            gaps[_MOST_FILE_GAPS:] = [f"{others:,} more headers or titles in your corpus."]
        if skipped := found.without_text.rows:
            gaps.append(
                f"{counted(skipped, 'row')} of your corpus, skipped for a null or missing text "
                f"(first: {found.without_text.first})."
            )
        if invalid := found.invalid_chats.rows:
            gaps.append(
                f"{counted(invalid, 'invalid chat')} in your corpus, taken only as text "
                f"(first: {found.invalid_chats.first})."
            )
        if found.chats and not as_chats:
            chats = counted(found.chats, "chat")
            gaps.append(f"{chats} in your corpus, taken only as text: nothing here renders them.")
        return gaps

    def noted_in(self, result: Result, *, as_chats: bool) -> Result:
        """Return `result` with what a reader should know about this corpus."""
        if not self._readers:
            return result
        facts = {"corpus": f"{self.size:,} documents", DIGEST: self._digest.hexdigest()[:8]}
        return replace(
            result,
            facts=result.facts | facts | self.facts(),
            not_checked=(*result.not_checked, *self.gaps(as_chats=as_chats)),
        )


class _NoColumn(UsageError):
    """A file has none of the columns that were named."""


def _no_column(where: object, names: Sequence[str], found: Summary) -> _NoColumn:
    present = _listed([*found.present])
    return _NoColumn(f"{where} has no column {_listed(names)}; its columns are {present}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(brief, names[:_MOST_SHOWN])) + _more(len(names) - _MOST_SHOWN)


def _more(count: int) -> str:
    return f" and {count:,} more" * (count > 0)


def _warn(sentence: str) -> None:
    warnings.warn(sentence, TokspecWarning, stacklevel=3)


def _files_below(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read the corpus {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "tokspec-out")
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            try:
                if file.is_file() and not outputs.is_report(file):
                    yield file
            except OSError as error:
                refuse(error)


def _batches(inputs: Iterable[str | Chat]) -> Iterator[tuple[list[str], list[Chat]]]:
    texts, chats = list[str](), list[Chat]()
    size = chat_size = 0
    for input in inputs:
        if isinstance(input, str):
            is_full = bool(texts) and size + len(input) > _BATCH_CHARACTERS
            is_full = is_full or len(texts) >= _BATCH_TEXTS
        else:
            is_full = chat_size > _BATCH_CHAT_CHARACTERS
        if is_full:
            yield texts, chats
            texts, chats, size, chat_size = [], [], 0, 0
        if isinstance(input, str):
            texts.append(input)
            size += len(input)
        else:
            chats.append(input)
            chat_size += len(input.text)
    if texts or chats:
        yield texts, chats


def documents(paths: Paths, columns: str | Sequence[str] = ()) -> Iterator[str]:
    """Yield the documents in files and folders. What is wrong with one is raised by this call."""
    return Corpus(paths, columns).documents()


def records(path: str | os.PathLike[str]) -> Iterator[tuple[int, Json]]:
    """Yield the number and the value of each line of a JSON Lines file."""
    return json_files.values(CorpusFile(Path(path)))
