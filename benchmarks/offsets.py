"""Compare the reference's `offsets` and `prepare` with tokenizers 0.23.

Exits 1 on a difference that nothing explains. tokenizers writes its panics to standard error.
Usage: python benchmarks/offsets.py generated [COUNT [FIRST_SEED]]
       python benchmarks/offsets.py real [TEXTS_PER_SWEEP [PROFILE]]
"""

import sys
from collections import Counter
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import HUB_MODELS, JSON_FILES, model_path
from support.beside_tokenizers import Comparison, on_generated, swept_texts


def counted(name: str, comparison: Comparison) -> Counter[str]:
    if comparison.unexplained:
        print(f"{name}: {min(comparison.unexplained, key=len)[:600]}", flush=True)
    return comparison.counts + Counter(unexplained=len(comparison.unexplained))


def generated(wanted: str = "2000", first_seed: str = "0") -> Counter[str]:
    totals: Counter[str] = Counter()
    for seed in count(int(first_seed)):
        comparisons = on_generated(seed)
        totals["tokenizers compared" if comparisons else "tokenizers that one cannot load"] += 1
        for comparison in comparisons:
            totals += counted(f"seed {seed}", comparison)
        if totals["tokenizers compared"] >= int(wanted):
            break
    return totals


def real(most: str = "2000", profile: str = "quick") -> Counter[str]:
    totals: Counter[str] = Counter()
    for name in HUB_MODELS + JSON_FILES:
        comparison = Comparison(model_path(name).read_text(encoding="utf-8"))
        texts = swept_texts(comparison.definition, profile, int(most))
        counts = counted(name, comparison.run(texts, inputs=200, requests=30))
        print(f"{name}: {sum(map(len, texts)):,} characters, {dict(counts)}", flush=True)
        totals += counts
    return totals


def main(which: str = "generated", *arguments: str) -> int:
    totals = {"generated": generated, "real": real}[which](*arguments)
    print("| Outcome | Count |\n|---|---|")
    for outcome in dict.fromkeys([*sorted(totals), "unexplained"]):
        print(f"| {outcome} | {totals[outcome]:,} |")
    return int(totals["unexplained"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
