"""Plant each catalogued fault in real models, and run `standard` on it blind.

    python benchmarks/faults.py MODEL... [--only REGEX] [--whole] [--golden FILE.inp]

The regression inputs and Hypothesis are left out, so that no trigger reaches the run from the
catalogue's own source. A run stops once it has named the fault and no other, unless --whole is
given. On some models two faults give the same answers on every input of the run; naming the other
is counted apart.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

from tokspec.corpus import documents
from tokspec.jobs import Bench, Job, Seat
from tokspec.ledger import Ledger
from tokspec.loading import read_model
from tokspec.oracles.engine import DECODE, ENCODE, LocalEngine
from tokspec.properties import sweeps
from tokspec.properties.cases import fit, predict
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.planting import plants
from tokspec.properties.traits import Traits

# In a process of its own, because Hypothesis harvests strings from the modules that are imported.
DRAW = """
import json
from hypothesis import given, seed, settings, strategies as st
texts = []
@seed(0)
@settings(max_examples=10_000, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8")))
def collect(text):
    texts.append(text)
collect()
print(json.dumps(texts))
"""


def blind_run(traits, engine, enough):
    """Return the findings about `engine`, and the CPU seconds until the first."""
    started, first = process_time(), None
    bench = Bench(traits, {"planted": engine})
    ledger = Ledger(Job("", (Seat("", "subject", "planted"),)), bench)
    for unit in sweeps.plan(traits, "standard", 0, without=("regressions", "hypothesis")):
        ledger.take(bench.run(unit))
        counts = ledger.counts["planted"]
        if first is None and counts["diverged"] + counts["errored"]:
            first = process_time() - started
        if first is not None and enough(ledger.findings(experiment=False)):
            break
    return [finding for finding in ledger.findings() if finding.engine], first


def grade(fault, findings):
    causes = [finding.cause for finding in findings if finding.cause and finding.engine]
    named = {cause.id for cause in causes if not cause.id.startswith("unidentified")}
    if not findings:
        return "missed"
    if named and fault.id not in named and len(findings) == 1:
        # The run went to its end, and one other fault predicted every answer of it.
        return "named as an equivalent"
    if named - {fault.id} or any(cause.stage != fault.stage for cause in causes):
        return "named wrongly"
    return "named rightly" if named else "caught, not named"


def is_settled(fault, whole, findings):
    return not whole and grade(fault, findings) == "named rightly"


def shows(traits, tokenizer, texts):
    """Say whether encoding `texts`, or decoding their ids, tells `tokenizer` from the reference."""
    return any(
        predict(tokenizer, mode, input) != predict(traits.reference, mode, input)
        for mode in (ENCODE, DECODE)
        for input in fit(traits, mode, texts)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--only", default="", help="a pattern for the ids of the faults to plant")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--golden", type=Path, help="a .inp file of llama.cpp, to compare with")
    options = parser.parse_args()
    drawn = subprocess.run([sys.executable, "-c", DRAW], capture_output=True, check=True).stdout
    peers = {"st.text()": json.loads(drawn)}
    peers |= {"golden strings": list(documents([options.golden]))} if options.golden else {}
    total, planted = Counter(), set()
    for model in options.models:
        traits, tally, seconds = Traits(read_model(model)), Counter(), []
        for id in filter(re.compile(options.only).search, CATALOGUE):
            for plant in plants(traits, id):
                tokenizer = plant.tokenizer(traits)
                findings, first = blind_run(
                    traits,
                    LocalEngine(tokenizer, "planted"),
                    partial(is_settled, plant.fault, options.whole),
                )
                verdict = grade(plant.fault, findings)
                caught = [name for name, texts in peers.items() if shows(traits, tokenizer, texts)]
                tally.update(["planted", verdict, *(f"caught by {name}" for name in caught)])
                planted.add(id)
                seconds += [first] if first else []
                if verdict != "named rightly":
                    seen = [(f.cause and f.cause.id, ascii(f.text)[:40]) for f in findings]
                    print(f"  {verdict}: {id} {plant.params!a:.60} {seen}", flush=True)
        timing = f"median {median(seconds):.1f} s, most {max(seconds):.1f} s" if seconds else ""
        print(
            f"{traits.definition.source.name}: {dict(tally)}; first finding: {timing}", flush=True
        )
        total += tally
    print(f"{len(planted)} of {len(CATALOGUE)} faults apply; in all: {dict(total)}")
    return int(bool(total["missed"] or total["named wrongly"]))


if __name__ == "__main__":
    sys.exit(main())
