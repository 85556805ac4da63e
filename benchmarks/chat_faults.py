"""Run `standard` blind on the chat faults in plants/, and print the causes that it names.

python benchmarks/chat_faults.py [--can render,chat] [--max-inputs N]
python benchmarks/chat_faults.py --endpoint

Both take [--set NAME] [--only REGEX] [--jobs N].

With --endpoint, each fault that can change a length is served on loopback as an OpenAI-compatible
endpoint, and checked through its usage alone.

The templates are read from the folder `templates` beside TOKSPEC_MODELS.
"""

import argparse
import json
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import models
import tokenizers
from endpoint import endpoint
from plants import in_set
from plants.chat_causes import CHAT_SETS, TRUE_CAUSES
from plants.chat_port import CHAT_PLANTS

from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.budget import Budget
from tokspec.oracles.engine import EngineError, EngineInfo, Failure
from tokspec.oracles.engine_spec import parse_engine
from tokspec.oracles.servers.opening import open_server
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

MODELS = {
    "llama2": ("Llama-2", "<s>", "</s>"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "<|im_start|>", "<|im_end|>"),
}
CONSTANT = "chat-count-off-by-a-constant"


class ChatPortEngine:
    """The engine for a port of `plants.chat_port`, which `make` starts."""

    def __init__(self, make, can):
        self.info = EngineInfo("planted", "planted", "", frozenset(can), ask_copy=self.ask_copy)
        self.make, self.port = make, make()

    def ask_copy(self, definition, mode, chat):
        try:
            port = self.make.func(definition.source.chat_template, *self.make.args[1:])
        except Exception as error:
            return Failure("error", str(error))
        return self.answer(getattr(port, mode.op), chat)

    def ask(self, mode, chats):
        if mode.op == "count_chat":
            return [self.answer(lambda chat: len(self.port.chat(chat)), chat) for chat in chats]
        return [self.answer(getattr(self.port, mode.op), chat) for chat in chats]

    def answer(self, method, chat):
        try:
            return method(json.loads(chat.text))
        except Exception as error:
            return Failure("error", f"{type(error).__name__}: {error}")

    def restart(self):
        self.port = self.make()

    def close(self):
        del self.port


def planted(plant):
    """Return the model that a fault is planted on, and a function that starts the faulty port."""
    name, bos, eos = MODELS[plant.model]
    file = models.under_models("../templates") / plant.template
    definition = read_model(models.locate(name), templates=GivenTemplates.of(file))
    roles = {"bos_token": bos, "eos_token": eos}
    source = replace(definition.source, named_tokens=roles)
    tokenizer = tokenizers.Tokenizer.from_file(str(source.path))
    make = partial(plant, source.chat_template, roles, tokenizer)
    return ModelContext(replace(definition, source=source)), make


def check(context, engine, most=None):
    with closing(
        Runner(EngineSet(Job(""), context).add(engine, "subject"), Budget.of(None, most))
    ) as runner:
        return check_run.run(runner)


def grade(name, cause_ids):
    """A constant offset is an effect that many faults have, so it is counted apart."""
    unlisted = cause_ids - {*TRUE_CAUSES.get(name, ())}
    if unlisted:
        return "constant offset" if unlisted == {CONSTANT} else "untrue cause"
    return "true cause" if cause_ids else "caught, no cause"


def measure(options, name):
    context, make = planted(CHAT_PLANTS[name])
    if options.endpoint:
        with endpoint(make()) as url:
            try:
                result = check(context, open_server(parse_engine(url), context.definition, 10))
            except EngineError as error:  # which is status 2, and no finding
                print(f"{'missed':16} {name}: {error}", flush=True)
                return "missed"
        assert result.engines[0].requests <= 300
    else:
        result = check(context, ChatPortEngine(make, options.can.split(",")), options.max_inputs)
    faults = [one for one in result.findings if one.severity == "fault"]
    causes = [one.cause for one in faults if one.cause and one.cause.is_identified]
    verdict = grade(name, {cause.id for cause in causes}) if faults else "missed"
    seen = [f"{cause.id}: {cause.detail[:90]}" for cause in causes]
    seen += [one.trigger.description for one in faults if one.trigger]
    print(f"{verdict:16} {name} ({result.seconds:.0f} s, {len(faults)} found) {seen}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=CHAT_SETS, help="only the faults of this set")
    parser.add_argument("--only", default="", help="a pattern for the fault's name")
    parser.add_argument("--can", default="render,chat", help="the operations that a port offers")
    parser.add_argument("--jobs", type=int, default=1, help="how many faults to work on at once")
    parser.add_argument("--endpoint", action="store_true", help="see only counts, in 300 requests")
    parser.add_argument("--max-inputs", type=int)
    options = parser.parse_args()
    counts = options.endpoint or options.can == "count_chat"
    names = filter(re.compile(options.only).search, CHAT_PLANTS)
    names = [name for name in names if in_set(CHAT_PLANTS[name], options.set, CHAT_SETS)]
    names = [name for name in names if CHAT_PLANTS[name].changes_length or not counts]
    with ProcessPoolExecutor(options.jobs) as pool:
        tally = Counter(pool.map(partial(measure, options), names))
    print(f"{tally.total()} planted: {dict(tally)}")
    return int(tally["missed"] > 0.2 * tally.total() * counts or tally["untrue cause"] > 0)


if __name__ == "__main__":
    sys.exit(main())
