"""Read the rows of Parquet and Arrow, a batch at a time."""

from collections.abc import Collection, Iterator
from typing import IO, Any

from tokspec.corpus.files import CorpusFile
from tokspec.corpus.rows import Row
from tokspec.impl.chat.record import Json
from tokspec.impl.errors import UsageError
from tokspec.impl.formats.chat_files import OWN_KEYS

SUFFIXES = (".parquet", ".arrow", ".arrows", ".feather")
_IN_JSON = (str, int, float, list, dict)
_BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 20


def rows(file: CorpusFile, wanted: Collection[str]) -> Iterator[Row]:
    """Yield each row. Columns that will not be used, such as images, are left unread as None."""
    try:
        import pyarrow
    except ImportError:
        raise UsageError(
            f"{file.path} needs pyarrow; run `pip install 'tokspec[parquet]'`"
        ) from None
    read, number = _parquet if file.suffix == ".parquet" else _ipc, 0
    try:
        with file.open() as data:
            for names, batch in read(data, wanted):
                for record in batch.to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    cells = {name: _as_written(cell) for name, cell in record.items()}
                    yield Row(file.path, f"row {number}", dict.fromkeys(names) | cells)
    except (pyarrow.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise UsageError(f"cannot read the corpus {file.path}: {error}") from None


def _parquet(data: IO[bytes], wanted: Collection[str]) -> Iterator[tuple[list[str], Any]]:
    from pyarrow import parquet

    # Without a buffer, a whole row group is read at once.
    table = parquet.ParquetFile(data, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    schema = table.schema_arrow
    for batch in table.iter_batches(_BATCH_ROWS, columns=_used(schema, wanted), use_threads=False):
        yield schema.names, batch


def _ipc(data: IO[bytes], wanted: Collection[str]) -> Iterator[tuple[list[str], Any]]:
    from pyarrow import ipc

    # Both forms are called .arrow. Hugging Face's datasets saves the stream.
    is_file = data.read(6) == b"ARROW1"
    data.seek(0)
    reader = (ipc.open_file if is_file else ipc.open_stream)(data)
    used = _used(reader.schema, wanted)
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
        for start in range(0, len(batch), _BATCH_ROWS):
            yield reader.schema.names, batch.select(used).slice(start, _BATCH_ROWS)


def _used(schema: Any, wanted: Collection[str]) -> list[str]:
    takes_all = set(wanted).isdisjoint(schema.names)
    return [
        one.name
        for one in schema
        if one.name in (*wanted, *OWN_KEYS) or (takes_all and _holds_strings(one.type))
    ]


def _holds_strings(kind: Any) -> bool:
    from pyarrow import types

    kind = getattr(kind, "storage_type", kind)
    if types.is_dictionary(kind):
        return _holds_strings(kind.value_type)
    is_string = types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)
    return is_string or any(_holds_strings(kind.field(at).type) for at in range(kind.num_fields))


def _as_written(value: Any) -> Json:
    """Drop the fields that JSON lacks, such as times, and the null ones.

    The structs of a column all have the same fields, so each is filled with nulls for those that
    only others had, and a template would see them.
    """
    if isinstance(value, dict):
        return {key: _as_written(one) for key, one in value.items() if isinstance(one, _IN_JSON)}
    return [*map(_as_written, value)] if isinstance(value, list) else value
