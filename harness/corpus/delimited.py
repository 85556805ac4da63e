"""Read the rows of CSV and TSV, as spreadsheets and data tools save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from tokspec.corpus.files import LONGEST_RECORD, CorpusFile
from tokspec.corpus.rows import Row
from tokspec.impl.errors import UsageError, brief
from tokspec.spec.plurals import counted

DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|"}
"""By extension, the likeliest first."""
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.IGNORECASE)
_MOST_TITLE_ROWS = 10
_NO_DELIMITER = "\uffff"  # a noncharacter


class _BadQuotes(UsageError):
    """A file does not follow the rules of quoting in CSV."""


@dataclass(frozen=True)
class _Layout:
    """How a file's lines are cut into cells, and where its header is."""

    delimiter: str
    quoted: bool = True
    padded: bool = False
    """Whether a space follows each delimiter."""
    first_line: int = 1
    header_line: int = 1
    header: Sequence[str] = ()


class Table:
    """A CSV or TSV file. `wanted` are the names of columns that a header is likely to have."""

    def __init__(self, file: CorpusFile, wanted: Sequence[str]) -> None:
        self._file, self._wanted = file, {name.casefold(): name for name in wanted}
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
        stated = _SEP_LINE.match(file.head())
        layouts = [
            self._with_header(_Layout(delimiter, first_line=2 if stated else 1))
            for delimiter in (stated[1] if stated else DELIMITERS[file.suffix])
        ]
        # Without a known name, the widest header wins. In a TSV, commas are then text.
        known = [one for one in layouts if self._is_known(one.header)]
        others = layouts[:1] if file.suffix == ".tsv" else layouts
        layout = max(known or others, key=lambda one: len(one.header))
        if len(layout.header) == 1 and self._is_known(layout.header):
            layout = replace(layout, delimiter=_NO_DELIMITER)
        # Spreadsheets quote the cells of TSV, and most other programs do not.
        if file.suffix == ".tsv" and not self._is_quoted(layout):
            layout = self._with_header(replace(layout, quoted=False))
        self._layout = replace(layout, padded={name[:1] for name in layout.header[1:]} == {" "})
        self._names = self._column_names()

    def _cells(self, layout: _Layout, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not a blank line, with the number of its first line."""
        with closing(self._file.lines()) as lines:
            reader = csv.reader(
                (line for _, line in islice(lines, layout.first_line - 1, None)),
                delimiter=layout.delimiter,
                quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
                skipinitialspace=layout.padded,
                strict=strict,
            )
            number = layout.first_line
            try:
                for cells in reader:
                    if cells and cells != ["\x1a"]:  # DOS's end of file
                        yield number, cells
                    number = layout.first_line + reader.line_num
            except csv.Error as error:
                raise _BadQuotes(
                    f"{self._file.path}, line {number}: a quoted cell does not end as it should "
                    f'({error}); close it, and write a quote inside it as ""'
                ) from None

    def _is_quoted(self, layout: _Layout) -> bool:
        try:
            for _ in self._cells(layout):
                pass
        except _BadQuotes:
            return False
        return True

    def _is_known(self, header: Sequence[str]) -> bool:
        return any(name.strip().casefold() in self._wanted for name in header)

    def _with_header(self, layout: _Layout) -> _Layout:
        """Take the first row that is not empty, or one below titles that names a wanted column."""
        rows = (row for row in self._cells(layout, strict=False) if any(map(str.strip, row[1])))
        found = layout
        for number, cells in islice(rows, _MOST_TITLE_ROWS):
            this = replace(layout, header_line=number, header=cells)
            found = found if found.header else this
            if self._is_known(cells) and (found is this or len(cells) > 1):
                return this
            if sum(map(bool, cells)) > 1:
                break
        return found

    def _column_names(self) -> list[str]:
        header = [name.strip() for name in self._layout.header]
        names: list[str] = []
        for number, name in enumerate(header, 1):
            if (wanted := self._wanted.get(name.casefold())) and wanted not in header:
                name = wanted
            if name in names and wanted == name:
                problem = f"two columns are called {brief(name)}; rename one"
                raise self._file.bad(self._layout.header_line, problem)
            names.append(name if name and name not in names else f"column {number}")
        return names

    def gaps(self) -> Iterator[str]:
        """Yield a sentence on each row that may have been meant as text, and is not read."""
        layout, path = self._layout, self._file.path
        if layout.header and not self._is_known(layout.header):
            yield (
                f"Line {layout.header_line} of your corpus {path}, which was taken as the header: "
                f"{brief(layout.delimiter.join(layout.header))}. If it is none, add one."
            )
        above = islice(self._cells(layout, strict=False), _MOST_TITLE_ROWS)
        if titles := sum(number < layout.header_line and any(cells) for number, cells in above):
            yield f"{counted(titles, 'row')} above the header of your corpus {path}."

    def rows(self) -> Iterator[Row]:
        layout, width = self._layout, len(self._names)
        for number, cells in self._cells(layout):
            if number <= layout.header_line:
                continue
            if layout.delimiter == _NO_DELIMITER:
                cells = [_NO_DELIMITER.join(cells)]
            if any(cells[width:]):
                raise self._file.bad(
                    number,
                    f"it has {len(cells)} cells, and the header on line {layout.header_line} has "
                    f"{width}; quote each cell that holds {layout.delimiter!r}, and put a header "
                    "first that names every column",
                )
            record = dict.fromkeys(self._names) | {
                name: cell for name, cell in zip(self._names, cells, strict=False) if cell
            }
            yield Row(self._file.path, f"line {number}", record)
