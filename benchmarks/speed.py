"""Print every speed figure beside its target, each a ratio of CPU times within this run.

    python benchmarks/speed.py [--only REGEX] [--goals]

It needs TOKSPEC_MODELS and the Hub; TOKSPEC_HF1_PYTHON adds tokenizers 1.x. Each part runs in a
process of its own, so that it starts from cold caches.
"""

import argparse
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor

os.environ |= {"TOKENIZERS_PARALLELISM": "false", "RAYON_NUM_THREADS": "1"}

import check_speed
import diff_speed
import models
import reference_speed

PARTS = [
    *((diff_speed.identical, family) for family in diff_speed.PAIRS),
    *((check_speed.check, family) for family in models.FAMILIES),
    *((reference_speed.documents, family) for family in models.FAMILIES),
    (reference_speed.loading, "Qwen2"),
    *((reference_speed.growth, family) for family in models.FAMILIES),
    (check_speed.corpus, ""),
    (check_speed.start_up, ""),
]
WITH_GOALS = (diff_speed.identical, check_speed.check)


def rows_of(part, family, only_goals):
    return [row for row in (part(family) if family else part()) if row.goal or not only_goals]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for parts, such as 'check GPT-2'")
    parser.add_argument(
        "--goals",
        action="store_true",
        help="only `diff` against loading, and `check` against the engine alone",
    )
    options = parser.parse_args()
    print("| Model | What | Measured | Target | | Beside it |\n|---|---|---|---|---|---|")
    short = 0
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for part, family in PARTS:
            is_wanted = part in WITH_GOALS or not options.goals
            if is_wanted and re.search(options.only, f"{part.__name__} {family}"):
                for row in pool.submit(rows_of, part, family, options.goals).result():
                    short += not row.is_met
                    print(f"| {family} | {row} |", flush=True)
    print(f"\n{short} rows fall short." if short else "\nEvery row meets its target.")
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
