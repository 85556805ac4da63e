"""The program that runs templates: pickled requests on stdin, a line of JSON for each on stdout."""

import faulthandler
import json
import pickle
import signal
import sys
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from jinja2 import Template, TemplateError

from tokspec.impl.chat.dialect import MAX_TEMPLATE_CHARACTERS, Dialect, parse, syntax_problem
from tokspec.impl.errors import ChatTemplateError

MAX_MEMORY_BYTES = 1 << 30
COMPILE_SECONDS = 2.0
COMPILE_SECONDS_PER_CHARACTER = 3e-5
RENDER_SECONDS = 2.0
RENDER_SECONDS_PER_BYTE = 1e-5
_PROMPT_CHARACTERS_PER_BYTE = 50


def _end_process_after(seconds: float) -> None:
    """The default action of the signal ends even a loop inside one operation. 0 cancels it."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)  # so a busy machine blames no template
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


@lru_cache(maxsize=256)
def _compiled(dialect: Dialect, source: str) -> Template | str:
    """Return the template, or why there is none. Compiling evaluates constant expressions."""
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        parse(source)  # which refuses it
    _end_process_after(COMPILE_SECONDS + COMPILE_SECONDS_PER_CHARACTER * len(source))
    try:
        return dialect.compile(source)
    except (TemplateError, SyntaxError, RecursionError, ValueError) as error:
        return syntax_problem(error)


def _reply(dialect: Dialect, source: str, variables: bytes, now: datetime) -> tuple[str, str]:
    try:
        if isinstance(template := _compiled(dialect, source), str):
            return "unusable", template
        _end_process_after(RENDER_SECONDS + RENDER_SECONDS_PER_BYTE * len(variables))
        prompt = dialect.run(template, pickle.loads(variables), now)
    except ChatTemplateError as error:
        return "unusable", str(error)
    except MemoryError:
        return "unusable", f"the chat template needs more than {MAX_MEMORY_BYTES >> 20:,} MB"
    except Exception as error:  # a template can make Python raise anything
        return "rejected", " ".join(str(error)[:500].split()) or type(error).__name__
    longest = MAX_TEMPLATE_CHARACTERS + _PROMPT_CHARACTERS_PER_BYTE * len(variables)
    if len(prompt) > longest:
        return "unusable", f"the chat template writes more than {longest:,} characters for a chat"
    return "prompt", prompt


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "SIGPROF"):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    with suppress(EOFError, BrokenPipeError):
        while True:
            reply = _reply(*pickle.load(sys.stdin.buffer))
            _end_process_after(0)
            print(json.dumps(reply), flush=True)
