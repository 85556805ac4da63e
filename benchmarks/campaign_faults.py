"""Time how long a new campaign with one worker takes to store each of some faults in plants/.

python benchmarks/campaign_faults.py [--for SECONDS] [--seeds N] [NAME]...
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import monotonic

import models
from plants import PLANTS

# Among those that `check` takes longest to find, which depend most on the order of the work.
SLOWEST = """
marker_across_a_read_block_is_missed long_text_is_cut_at_paragraphs digits_go_in_threes_as_in_cl100k
a_run_of_256_wraps_to_none one_score_is_lost newline_after_end_marker_is_dropped
cut_every_50_000_utf16_units curly_apostrophe_starts_a_contraction one_letter_is_not_a_letter
a_late_merge_is_lost slashes_follow_newlines_as_in_o200k only_a_space_may_lead_a_word
""".split()


def subject(model_path):
    return PLANTS[os.environ["PLANT"]][2](json.loads(Path(model_path).read_text("utf-8")))


def seconds_to_find(name, seed, limit):
    """Return the wall seconds until the first fault is stored, or `limit` if none is."""
    tokspec = [sys.executable, "-m", "tokspec"]
    with tempfile.TemporaryDirectory() as folder:
        source = models.locate(models.OF_PLANTS[PLANTS[name][0]])
        convert = [*tokspec, "convert", source, "tokenizer.json", "--accept-loss"]
        subprocess.run(convert, cwd=folder, check=True, capture_output=True)
        flags = [f"--subject=py:{__file__}:subject", f"--for={limit}", f"--seed={seed}", "--jobs=1"]
        line, env = [*tokspec, "fuzz", "tokenizer.json", *flags], os.environ | {"PLANT": name}
        began, pipes = monotonic(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(line, cwd=folder, env=env, text=True, **pipes) as campaign:
            found = any(line.startswith("tokspec: stored") for line in campaign.stderr)
            seconds = monotonic() - began
            campaign.terminate()
        assert found or seconds > limit / 2, f"the campaign on {name} did not run"
    return seconds if found else limit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=SLOWEST)
    parser.add_argument("--for", dest="limit", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=2)
    options, times = parser.parse_args(), []
    for name in options.names:
        own = [seconds_to_find(name, seed, options.limit) for seed in range(options.seeds)]
        print(name, *(f"{one:.0f} s" for one in own), flush=True)
        times += own
    found = sum(one < options.limit for one in times)
    print(f"{found} of {len(times)} found; median {median(times):.0f} s, total {sum(times):.0f} s")


if __name__ == "__main__":
    main()
