"""`tokspec diff`: the verdict on two tokenizers."""

import os
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tokspec.diffing import best_conversion, chat_differences, describing, input_differences
from tokspec.diffing.canonical import Canonical
from tokspec.diffing.causes import KINDS
from tokspec.diffing.counterexamples import (
    Candidate,
    Counterexample,
    CounterexampleSearch,
)
from tokspec.diffing.describing import Values
from tokspec.diffing.differences import Item, compare
from tokspec.diffing.native_oracles import Native
from tokspec.findings import outcomes, property_rows
from tokspec.findings.ids import file_finding_id
from tokspec.findings.results import faults
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.loading import read_model
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import ENCODE
from tokspec.properties.cases import alike
from tokspec.properties.stop_tokens import STOP_ROLES
from tokspec.reports.records import Finding, PropertyRow, Result
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import Progress, no_progress
from tokspec.runner.result_builder import build_result, describe_model

Model = str | os.PathLike[str] | Definition
_EQUIVALENCE_REASONS = {
    "identical": "proved from the two definitions",
    "different": "the files differ, though only as the notes say",
}
"""A fault takes the place of the second."""
_SAMPLE = "Hello, world! It is 12345."


@collecting_rarely()
def diff(
    a: Model,
    b: Model,
    *,
    strict: bool = False,
    documents: Iterable[str] | None = None,
    native: bool = True,
    progress: Progress = no_progress,
) -> Result:
    """Compare two tokenizers of any formats. `comparison` in the result is the verdict.

    The one whose format the other is converted from counts as right; of the same format, `a`.
    Chat templates are compared by what they render, and BOS, EOS and the stop tokens by id.
    The pair template, truncation and padding are compared where both sides can state them.
    With `strict`, a limit of the format is a fault too. `documents` are counted for how many
    change. With `native`, each counterexample is run on the libraries that read the two files.
    """
    started = time.time()
    source, target = best_conversion.source_first(*_named_apart(definition_of(a), definition_of(b)))
    result = judge(
        source, target, strict=strict, native=native, progress=progress, documents=documents
    )
    return replace(result, seconds=round(time.time() - started, 1))


def definition_of(model: Model) -> Definition:
    return model if isinstance(model, Definition) else read_model(os.fspath(model))


def _named_apart(one: Definition, other: Definition) -> tuple[Definition, Definition]:
    if one.source.name != other.source.name:
        return one, other
    names = [str(Path(*(d.source.path or Path()).parts[-2:])) for d in (one, other)]
    if names[0] == names[1]:
        names = [f"{one.source.name} (A)", f"{one.source.name} (B)"]
    return renamed(one, names[0]), renamed(other, names[1])


def renamed(definition: Definition, name: str) -> Definition:
    return replace(definition, source=replace(definition.source, name=name))


@collecting_rarely()
def judge(
    source: Definition,
    target: Definition,
    *,
    strict: bool = False,
    native: bool = True,
    progress: Progress = no_progress,
    documents: Iterable[str] | None = None,
) -> Result:
    """`diff`, for a caller who knows which is the source."""
    started = time.time()
    progress("comparing definitions", 0, 1)
    right, wrong = Canonical(source), Canonical(target)
    differences = compare(right, wrong)
    keys = best_conversion.keys_of(target) if differences else None
    best, wanted = (
        best_conversion.best_conversion(source, target, keys) if differences else (source, {})
    )
    with (
        closing(Native(source, wanted=native)) as one,
        closing(Native(target, wanted=native)) as other,
    ):
        best_form = right if best is source else Canonical(best, relatives=(right, wrong))
        search = CounterexampleSearch(
            source=right,
            best_possible=best_form,
            target=wrong,
            differences=differences,
            natives=(one, other),
            progress=progress,
        )
        facts = {} if documents is None else _corpus_facts(search, documents)
        candidates = search.run()
        # Even without a counterexample, it matters whether the library takes the file.
        if other.untried:
            other.ask(ENCODE, _SAMPLE, wrong.short_lived().answer(ENCODE, _SAMPLE))
    reporter = _Reporter(search, wanted, keys.values if keys else {}, strict)
    findings = [reporter.finding(candidate) for candidate in _worth_reporting(candidates, search)]
    verdict: Literal["identical", "no difference found", "different"] = "different"
    if not any(candidate.counterexample for candidate in candidates):
        verdict = "no difference found" if differences else "identical"
    progress("comparing chat templates", 0, 1)
    chats = chat_differences.compare(source, target, strict=strict)
    inputs = input_differences.compare(source, target, strict=strict)
    summary = ""
    if verdict != "different":
        summary = _beyond_texts(source, target, chats, inputs, is_proved=verdict == "identical")
        if chats.findings or inputs.findings:
            verdict = "different"
        elif chats.searched:
            verdict = "no difference found"
    cases = len(search.cases) + chats.searched
    equivalence = PropertyRow(
        name="equivalence",
        engine="",
        status="broken" if verdict == "different" else "held",
        inputs=cases,
        model=target.source.name,
        reason=_EQUIVALENCE_REASONS.get(verdict, ""),
    )
    return build_result(
        "diff",
        [*findings, *inputs.findings, *chats.findings],
        cases=cases,
        properties=property_rows.only(equivalence, "it needs an engine: use tokspec check"),
        summary=summary,
        seconds=time.time() - started,
        models=(describe_model(source), describe_model(target)),
        engines=(*one.checked(), *other.checked()),
        not_checked=(
            *one.not_checked(),
            *other.not_checked(),
            *_caveats(source, target),
            *inputs.not_checked,
            *chats.not_checked,
        ),
        facts=facts | chats.facts,
        comparison=verdict,
    )


def _beyond_texts(
    source: Definition,
    target: Definition,
    chats: chat_differences.ChatComparison,
    inputs: input_differences.InputComparison,
    *,
    is_proved: bool,
) -> str:
    """Return the verdict on two models that tokenize alike, if there is more to say than that."""
    names = f"{source.source.name} and {target.source.name}"
    alike = (
        "give the same ids for every text" if is_proved else "agree on every text that was tried"
    )
    if inputs.findings or inputs.not_checked:
        alike = "encode one text alike" if is_proved else alike
        alike += " before it is cut or padded"
    unlike = ["join, cut or pad inputs"] * bool(inputs.findings)
    if unlike := unlike + ["format or end chats"] * bool(chats.findings):
        is_fault = faults([*inputs.findings, *chats.findings])
        how = "Different" if is_fault else "Different, but only as the notes say"
        return f"{how}: {names} {alike}, but they do not {' alike, nor '.join(unlike)} alike."
    if chats.searched:
        return (
            f"No difference found: {names} {alike}. Their chat templates differ in form, and "
            f"render {chats.searched:,} chats alike, which is no proof."
        )
    if inputs.not_checked:
        how = "Identical as far as both formats go" if is_proved else "No difference found"
        return f"{how}: {names} {alike}."
    return ""


def _worth_reporting(candidates: list[Candidate], search: CounterexampleSearch) -> list[Candidate]:
    """Return the candidates with a counterexample, and one for each difference without one."""
    shown = [candidate for candidate in candidates if candidate.counterexample]
    causes = {candidate.cause for candidate in shown}
    silent = {
        h.cause: h for h in candidates if h.cause in search.differences and h.cause not in causes
    }
    return shown + list(silent.values())


def _caveats(source: Definition, target: Definition) -> list[str]:
    found = []
    if "GGUF" in (source.source.format, target.source.format):
        found.append(
            "A GGUF is taken to mean the tokenizer that it describes; `tokspec check` shows where "
            "llama.cpp only approximates that."
        )
    roles = [definition.source.roles for definition in (source, target)]
    for role in sorted(roles[0].keys() & roles[1].keys() - {"bos", *STOP_ROLES}):
        if roles[0][role] != roles[1][role]:
            found.append(
                f"The {role} token is id {roles[0][role]} in {source.source.name} and id "
                f"{roles[1][role]} in {target.source.name}. That role is not compared."
            )
    return found


def _corpus_facts(search: CounterexampleSearch, documents: Iterable[str]) -> dict[str, str]:
    count = changed = 0
    totals = [0, 0]
    for count, text in enumerate(documents, 1):
        answers = [side.answer(ENCODE, text) for side in (search.source, search.target)]
        for side, ids in enumerate(answers):
            totals[side] += 0 if isinstance(ids, Failure) else len(ids)
        search.cases.add(hash(text))
        if not alike(*answers):
            changed += 1
            search.offer(text)
        search.progress(f"{count:,} documents", 0, 1)
    if not count:
        raise UsageError("the corpus holds no documents; give a file with some text in it")
    growth = (totals[1] - totals[0]) / max(totals[0], 1)
    return {
        "documents changed": f"{changed:,} of {count:,} ({changed / count:.2%})",
        "tokens": f"{totals[0]:,} in {search.source.name} to {totals[1]:,} in "
        f"{search.target.name} ({growth:+.2%})",
    }


@dataclass
class _Reporter:
    search: CounterexampleSearch
    wanted: Values
    held: Values
    strict: bool

    def finding(self, candidate: Candidate) -> Finding:
        source, target, counterexample = (
            self.search.source,
            self.search.target,
            candidate.counterexample,
        )
        kind = KINDS[candidate.cause]
        if (
            candidate.cause == "split"
            and self.held
            and "pre" not in target.definition.source.details
        ):
            kind = KINDS["pre-missing"] if candidate.fixable and target.context.byte_level else kind
        excuse, detail, fix = self._excuse(candidate), "", ""
        if item := (counterexample and counterexample.item) or next(iter(candidate.items), None):
            detail = self._detail(candidate, item)
            if candidate.fixable and counterexample and not self._unstated(candidate):
                fix = describing.fix(candidate.cause, item, target, self.wanted, self.held)
        title = kind.title + " (in form only)" * (not counterexample)
        params = ({"entry": item.key, "entries": len(candidate.items)},) if item else ()
        counts = counterexample and not counterexample.refuted and (self.strict or not excuse)
        finding = Finding(
            id=file_finding_id(kind.id, candidate.fixable, source.name, target.name),
            severity="fault" if counts else "note",
            property="equivalence",
            engine="",
            clause=kind.clause,
            text=None,
            cause=replace(kind.as_record(), title=title, fix=fix, detail=detail, params=params),
            model=target.name,
            stage=kind.stage,
            excuse="" if counts else excuse,
            summary=f"A fault because the comparison is strict: {excuse}."
            if counts and excuse
            else "",
        )
        return self._with_counterexample(finding, counterexample) if counterexample else finding

    def _detail(self, candidate: Candidate, item: Item) -> str:
        """Describe the entry as the source has it, if the source has such an entry."""
        source, target, count = self.search.source, self.search.target, len(candidate.items)
        own = self.search.differences.get(candidate.cause, [])
        if same := next(
            (one for one in own if one.key == item.key or not candidate.counterexample), None
        ):
            return describing.detail(candidate.cause, same, count, source, target, source.name)
        return describing.detail(
            candidate.cause, item, count, candidate.base, target, "a right conversion"
        )

    def _unstated(self, candidate: Candidate) -> str:
        source, target = self.search.source.definition, self.search.target.definition
        return best_conversion.unstated(candidate.cause, candidate.items, source, target)

    def _excuse(self, candidate: Candidate) -> str:
        if not candidate.counterexample:
            return "no input was found on which it matters"
        if candidate.counterexample.refuted:
            return "the libraries that read the two files agree on this input, unlike the reference"
        limit = (
            f"a limit of the format: a {self.search.target.format} cannot say what the source does"
        )
        stated = KINDS[candidate.cause].excuse or self._unstated(candidate)
        return stated or ("" if candidate.fixable else limit)

    def _with_counterexample(self, finding: Finding, counterexample: Counterexample) -> Finding:
        search, mode, input = self.search, counterexample.mode, counterexample.input
        sides, shown = (search.source, search.target), []
        for at, (side, native) in enumerate(zip(sides, search.natives, strict=True)):
            ours, theirs = counterexample.answers[at], counterexample.native[at]
            who = native.who if theirs is not None and alike(theirs, ours) else side.name
            shown.append(
                outcomes.outcome(side.context, who, mode, ours, counterexample.answers[1 - at])
            )
        caveats = [
            f"{native.who} gives {theirs!r:.200}, which `tokspec check` can explain."
            for native, ours, theirs in zip(
                search.natives, counterexample.answers, counterexample.native, strict=True
            )
            if theirs is not None and not alike(theirs, ours)
        ]
        text = input if counterexample.mode.takes_text else counterexample.answers[0]
        return replace(
            finding,
            text=text if isinstance(text, str) else str(counterexample.answers[1]),
            call=outcomes.to_call(mode, input),
            expected=shown[0],
            actual=shown[1],
            summary=" ".join(filter(None, [finding.summary, *caveats])),
            trace=outcomes.trace(search.target.definition, mode, input[: outcomes.LONGEST_TRACED]),
        )
