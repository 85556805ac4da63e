"""Run `standard` blind on the faults of foreign_plants.py.

python benchmarks/foreign_faults.py MODELS_FOLDER [--only REGEX]
"""

import argparse
import copy
import re
import sys
from collections import Counter
from pathlib import Path

from faults import blind_run
from foreign_plants import PLANTS

from tokspec.impl.formats.json_writer import to_document
from tokspec.loading import read_model
from tokspec.oracles.engine import CAPABILITIES, EngineInfo, answer
from tokspec.properties.traits import Traits


class PortEngine:
    info = EngineInfo("planted", "planted", "", frozenset(CAPABILITIES) - {"stream"})

    def __init__(self, port):
        self.port = port

    def ask(self, mode, inputs):
        return [answer(self.port, mode, input) for input in inputs]

    def restart(self):
        self.port.memory = {}

    def close(self):
        del self.port


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--whole", action="store_true", help="go on after the first finding")
    options = parser.parse_args()
    models = {
        "qwen": options.folder / "qwen2.5",
        "gpt2": "openai-community/gpt2",
        "llama2": options.folder / "llama2/tokenizer.json",
        "t5": "google-t5/t5-small",
        "bert": "google-bert/bert-base-uncased",
    }
    tally = Counter()
    for short, model in models.items():
        names = [n for n in PLANTS if PLANTS[n][0] == short and re.search(options.only, n)]
        traits = Traits(read_model(str(model))) if names else None
        document = names and to_document(traits.definition)
        for name in names:
            _, stages, port = PLANTS[name]
            findings, first = blind_run(
                traits, PortEngine(port(copy.deepcopy(document))), lambda _: not options.whole
            )
            faults = [finding for finding in findings if finding.severity == "fault"]
            causes = [finding.cause for finding in faults if finding.cause]
            verdict = "caught, no cause" if faults else "missed"
            if causes:
                verdict = "right stage" if all(c.stage in stages for c in causes) else "wrong stage"
            tally[verdict] += 1
            seen = [
                (f.cause and f"{f.cause.id}: {f.cause.detail[:60]}", f"{f.text!a:.40}")
                for f in findings
            ]
            print(f"{verdict:16} {name} ({first or 0:.0f} s) {seen}", flush=True)
    print(dict(tally))
    return int(bool(tally["missed"] or tally["wrong stage"]))


if __name__ == "__main__":
    sys.exit(main())
