"""Check transformers on every real template, and time what chats add to a run.

    python benchmarks/chat_templates.py [--only REGEX] [--profile PROFILE] [--subject ENGINE]

The templates are read from the folder `templates` beside TOKSPEC_MODELS. Each is run twice on one
tokenizer, with and without the sweeps of chats, and the difference in wall time is theirs.
"""

import argparse
import json
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import models

from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.runner import check_run
from tokspec.runner.job import Job

OF_CHATS = [name for name, sweep in SWEEPS.items() if sweep.of_chats]
OF_TEXT = [name for name in (*SWEEPS, "growth") if name not in OF_CHATS]


def model_folder(folder):
    """Write Llama 2's tokenizer with its BOS and EOS named, as most templates need them."""
    shutil.copy(models.locate("Llama-2"), folder)
    config = {"bos_token": "<s>", "eos_token": "</s>"}
    Path(folder, "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def timed(options, model, template, without):
    started = perf_counter()
    job = Job.of(model, [options.subject], chat_template=template)
    with closing(check_run.start(job)) as runner:
        result = check_run.run(runner, profile=options.profile, jobs=options.jobs, without=without)
    return result, perf_counter() - started


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the template's name")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--subject", default="transformers")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    model, rows = model_folder(folder), []
    files = sorted(models.under_models("../templates").glob("*.jinja"))
    print(
        "| Template | Verdict | Chats | Branches reached | Seconds added |\n|---|---|---|---|---|"
    )
    for file in (file for file in files if re.search(options.only, file.name)):
        before, base = timed(options, model, file, [*OF_TEXT, *OF_CHATS])
        result, whole = timed(options, model, file, OF_TEXT)
        share = result.models[0].coverage.shares["template branches"]
        chats, added = result.cases - before.cases, whole - base
        rows.append((result.verdict, chats, share.reached / share.total, added))
        print("| {} | {} | {:,} | {:.0%} | {:.1f} |".format(file.stem, *rows[-1]), flush=True)
    verdicts, *columns = zip(*rows, strict=True)
    for name, column in zip(("Chats", "Branches", "Seconds added"), columns, strict=True):
        print(f"{name}: least {min(column):g}, median {median(column):g}, most {max(column):g}")
    print(f"{verdicts.count('pass')} of {len(verdicts)} pass, on {sum(columns[0]):,} chats.")
    return int(set(verdicts) != {"pass"})


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(main(folder))
