"""Run `standard` blind on the chat faults in plants/, and print the causes that it names.

python benchmarks/chat_faults.py [--only REGEX] [--can render,chat] [--jobs N]

The templates are read from the folder `templates` beside TOKSPEC_MODELS.
"""

import argparse
import json
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import models
import tokenizers
from plants.chat_causes import TRUE_CAUSES
from plants.chat_port import CHAT_PLANTS

from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.engine import EngineInfo, Failure
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

MODELS = {
    "llama2": ("Llama-2", "<s>", "</s>"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "<|im_start|>", "<|im_end|>"),
}


class PortEngine:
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


def measure(can, name):
    context, make = planted(CHAT_PLANTS[name])
    engines = EngineSet(Job(""), context).add(PortEngine(make, can), "subject")
    result = check_run.run(Runner(engines))
    faults = [one for one in result.findings if one.severity == "fault"]
    causes = [one.cause for one in faults if one.cause and one.cause.is_identified]
    verdict = "caught, no cause" if faults else "missed"
    if causes:
        is_true = {cause.id for cause in causes} <= set(TRUE_CAUSES.get(name, ()))
        verdict = "true cause" if is_true else "untrue cause"
    seen = [f"{cause.id}: {cause.detail[:90]}" for cause in causes]
    print(f"{verdict:16} {name} ({result.seconds:.0f} s, {len(faults)} found) {seen}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the fault's name")
    parser.add_argument("--can", default="render,chat", help="the operations that a port offers")
    parser.add_argument("--jobs", type=int, default=1, help="how many faults to work on at once")
    options = parser.parse_args()
    names = filter(re.compile(options.only).search, CHAT_PLANTS)
    with ProcessPoolExecutor(options.jobs) as pool:
        tally = Counter(pool.map(partial(measure, options.can.split(",")), names))
    print(f"{tally.total()} planted: {dict(tally)}")
    return int(bool(tally["missed"] or tally["untrue cause"]))


if __name__ == "__main__":
    sys.exit(main())
