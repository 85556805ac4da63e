"""Read a user's own texts and chats, in bounded memory."""

from tokspec.corpus.collection import DIGEST, SOURCE, Corpus, Paths, documents, records
from tokspec.corpus.files import LONGEST_RECORD
from tokspec.corpus.plain_text import INP_MARKER, LONGEST_BLOCK

__all__ = [
    "DIGEST",
    "INP_MARKER",
    "LONGEST_BLOCK",
    "LONGEST_RECORD",
    "SOURCE",
    "Corpus",
    "Paths",
    "documents",
    "records",
]
