"""Judge the findings about one planted fault against that fault, on inputs that no run has seen.

The inputs are the seeded sweeps with another seed, and wrong answers of the run with one random
edit each, which give failing inputs and near misses alike.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from statistics import median

from tokspec.oracles.engine import Failure
from tokspec.properties.cases import (
    Case,
    ask_in_order,
    explains,
    inputs_for,
    is_wrong,
    predict,
    share_triggers,
)
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import distinct, spread

LEAST_SHARE = 0.95
TRUE_CAUSE, TRIGGER, WEAK_TRIGGER, NOT_JUDGED, NEITHER, UNTRUE, MISSED = VERDICTS = (
    "True cause",
    "Trigger",
    "Trigger under 95%",
    "Not judged",
    "Neither",
    "Untrue cause",
    "Missed",
)
SEEDED = {"mixtures": 400, "neighbours": 200, "documents": 6, "long pieces": 6}
EDITED, EDITED_IF_LONG, LONG = 600, 30, 1000


@dataclass
class Judgement:
    """The worst verdict on a fault's findings, with a line on each."""

    verdict: str
    details: list[str]
    seconds: float
    """CPU seconds of grouping, shrinking and explaining, for each finding."""

    def show(self, name):
        print(f"{self.verdict}: {name} ({self.seconds:.1f} s)", flush=True)
        print("".join(f"    {line}\n" for line in self.details), end="", flush=True)


def summary(judgements):
    counts = Counter(one.verdict for one in judgements)
    found = [one for one in judgements if one.details]
    return (
        f"{len(judgements)} planted: {', '.join(f'{counts[v]} {v.lower()}' for v in VERDICTS)}. "
        f"{sum(len(one.details) == 1 for one in found)} are one finding. "
        f"Explaining one takes {median(one.seconds for one in found):.1f} s at the median."
    )


@lru_cache(maxsize=1)
def fresh_texts(context):
    texts = []
    for sweep, most in SEEDED.items():
        batches = Unit(sweep, "quick", seed=1234).batches(context)
        texts += spread([t for batch in batches for t in batch.texts if len(t) < 20_000], most)
    return texts


def edited(input, donors, random):
    """Return the input with a part of another put in or around it, or with one item less."""

    def scrap(most):
        donor = random.choice(donors)
        start = random.randrange(len(donor))
        return donor[start : start + random.randint(1, most)]

    at = random.randrange(len(input) + 1)
    return random.choice(
        [
            scrap(12) + input,
            input + scrap(12),
            scrap(12) + input + scrap(12),
            input[:at] + scrap(2) + input[at:],
            input[:at] + scrap(1) + input[at + 1 :],
            input[:at] + input[at + 1 :],
        ]
    )


def fresh_requests(context, engine, wrong):
    """Return calls of `prepare` from its sweep, and the wrong ones' texts under other options."""
    random = Random(0)
    batches = Unit("prepared inputs", "quick", seed=1234).batches(context)
    calls = [(b.modes[0], one) for b in batches for one in b.inputs if b.modes[0].op == "prepare"]
    calls += [(random.choice(calls)[0], random.choice([*wrong])) for _ in range(EDITED)]
    valid = [c for c in distinct(calls) if not isinstance(predict(context.reference, *c), Failure)]
    return [
        Case(*call, given) for call, given in zip(valid, ask_in_order(engine, valid), strict=True)
    ]


def fresh_cases(context, engine, mode, wrong):
    if mode.op == "prepare":
        return fresh_requests(context, engine, wrong)
    random = Random(0)
    plain = [one for one in inputs_for(context, mode, fresh_texts(context)) if one]
    short = [one for one in wrong if len(one) < LONG]
    sources, count = (short, EDITED) if short else ([*wrong], EDITED_IF_LONG)
    edits = (edited(random.choice(sources), plain, random) for _ in range(count))
    inputs = [one for one in distinct([*plain, *edits]) if one not in wrong]
    if mode.op == "stream":  # only whole characters have one right stream
        inputs = [i for i in inputs if "\ufffd" not in predict(context.reference, mode, i)]
    return [Case(mode, *pair) for pair in zip(inputs, engine.ask(mode, inputs), strict=True)]


def share(outcomes):
    outcomes = list(outcomes)
    return sum(outcomes) / len(outcomes)


def of_cause(group, predictor, failing, stages, is_alone):
    """A cause must predict the failing inputs, in a right stage unless it alone predicts all."""
    cause = group.cause
    said = f"{cause.id} {cause.detail!a:.70}"
    if group.earlier is not None or cause.id not in CATALOGUE:  # no predictor has state or a stack
        return NOT_JUDGED if cause.stage in stages else UNTRUE, f"{said} makes no prediction"
    if not failing:
        return NOT_JUDGED if cause.stage in stages or is_alone else UNTRUE, said
    predicted = share(explains(predictor, one) for one in failing)
    is_true = predicted >= LEAST_SHARE and (cause.stage in stages or (is_alone and predicted == 1))
    return TRUE_CAUSE if is_true else UNTRUE, f"{said} predicts {predicted:.0%}"


def of_trigger(trigger, siblings, failing, passing):
    """Failing inputs must meet it or a sibling, passing ones not, and those that meet it fail."""
    met = [[trigger.matches(one.varied) for one in some] for some in (failing, passing)]
    if not failing or not any(met[0] + met[1]):
        return NOT_JUDGED if trigger.is_exact else WEAK_TRIGGER, trigger.description
    shares = (
        share(any(other.matches(one.varied) for other in siblings) for one in failing),
        share(not one for one in met[1]) if passing else 1.0,
        share([True] * sum(met[0]) + [False] * sum(met[1])),
    )
    is_shown = len(trigger.examples) > 1 and (trigger.near_misses or not passing)
    holds = trigger.is_exact and is_shown and min(shares) >= LEAST_SHARE
    said = f"{', '.join(f'{one:.0%}' for one in shares)}: {trigger.description}"
    return TRIGGER if holds else WEAK_TRIGGER, said


def judge(runs, engine, stages):
    """Judge the last of some `BlindRuns`. `stages` are those that it would be true to blame."""
    context, investigator = runs.context, runs.investigator
    groups = [group for group, _ in investigator.groups(experiment=False)]
    verdicts, details = [], []
    for group in groups:
        mode = group.case.mode
        wrong = [one.input for one in runs.wrong if share_triggers(one.mode, mode)] or [
            group.case.input
        ]
        failing, passing = [], []
        for case in fresh_cases(context, engine, mode, dict.fromkeys(wrong)):
            (failing if is_wrong(context.reference, case) else passing).append(case)
        if group.cause and group.cause.is_identified:
            predictor = investigator.causes.predictor
            verdict, said = of_cause(group, predictor, failing, stages, len(groups) == 1)
        elif group.trigger:
            siblings = [
                one.trigger for one in groups if one.trigger and share_triggers(one.case.mode, mode)
            ]
            verdict, said = of_trigger(group.trigger, siblings, failing, passing)
        else:
            verdict, said = NEITHER, "no cause and no trigger"
        verdicts.append(verdict)
        counts = f"{len(failing)} of {len(failing) + len(passing)} fail"
        details.append(f"{mode.op} {group.case.input!a:.40} ({counts}) {said}")
    worst = max(verdicts, key=VERDICTS.index, default=MISSED)
    return Judgement(worst, details, runs.explaining / max(len(groups), 1))
