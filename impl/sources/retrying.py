"""Retry HTTP requests after the pause that a server asks for."""

from contextlib import suppress

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

LONGEST_PAUSE_SECONDS = 120


class PauseTooLong(Exception):
    """A server asks for a longer pause than is worth waiting. The message follows its name."""


class BoundedRetry(Retry):
    """Honours `Retry-After`, up to a limit."""

    def parse_retry_after(self, retry_after: str) -> float:
        """Take a header that makes no sense for none, and give up rather than wait for hours."""
        with suppress(InvalidHeader):
            if (seconds := super().parse_retry_after(retry_after)) > LONGEST_PAUSE_SECONDS:
                raise PauseTooLong(f"is busy, and asks for a pause of {seconds:,.0f} s")
            return seconds
        return 0
