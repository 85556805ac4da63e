"""A budget stops a run wherever it is, and such a run neither passes nor guesses a cause."""

import pytest

from support.planted import Scripted, about_port, builtin_context, runner_for
from tokspec.oracles.engine import BudgetSpent
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch
from tokspec.runner import budget, check_run
from tokspec.runner.budget import Budget
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()
LATER_SWEEPS = {*sweeps.SWEEPS, "growth"} - {"everyday text", "added tokens"}


def run(limit, encode, asked=None):
    """Return the result, and every text that the engine was given."""
    asked = [] if asked is None else asked

    def counting(right, text, memory):
        asked.append(text)
        return encode(right, text)

    runner = runner_for(CONTEXT, Scripted(CONTEXT, counting), budget=limit)
    return check_run.run(runner, profile="quick", without=LATER_SWEEPS), asked


def honest(right, text):
    return right(text)


def trims(right, text):
    return right(text.rstrip(" "))


@pytest.mark.parametrize("most", [0, 1, 7, 100])
def test_a_count_stops_a_run_inside_a_unit(most):
    result, asked = run(Budget(inputs=most), honest)
    assert (len(asked), result.cases) == (most, len(set(asked)))
    assert (result.verdict, result.complete) == ("inconclusive", False)
    assert "as many inputs as the run allows" in result.why_incomplete[0]


@pytest.mark.parametrize("most", [20, 60, 200])
def test_a_count_stops_a_shrink_or_a_diagnosis_and_the_fault_stands(most):
    result, asked = run(Budget(inputs=most), trims)
    (finding,) = about_port(result)
    assert len(asked) <= most
    assert (result.verdict, finding.cause, finding.text[-1]) == ("fail", None, " ")


def test_a_budget_that_is_not_reached_changes_nothing():
    (whole, _), (limited, _) = (run(one, trims) for one in (Budget(), Budget(inputs=10**9)))
    assert [f.id for f in about_port(limited)] == [f.id for f in about_port(whole)] != []
    assert (limited.cases, limited.complete) == (whole.cases, True)


def test_no_request_starts_after_the_deadline(monkeypatch):
    asked = []
    monkeypatch.setattr(budget, "monotonic", lambda: len(asked))
    result, _ = run(Budget(deadline=1), trims, asked)
    assert len(asked) == result.cases  # the first request, and none to shrink
    assert (result.verdict, result.why_incomplete) == ("fail", ("The run reached its deadline.",))


def test_a_wrong_answer_is_kept_when_the_budget_ends_before_the_next_mode():
    engine = Scripted(CONTEXT, lambda right, text, _: trims(right, text), can=("encode", "decode"))
    runner = runner_for(CONTEXT, engine, budget=Budget(inputs=1))
    with pytest.raises(BudgetSpent):
        runner.run(FixedInputs("mine", [Batch(["a "], BOTH_WAYS)]))
    assert [one.text for one in runner.findings(experiment=False)] == ["a "]
