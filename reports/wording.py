"""The sentences that every view shares, so that they all say the same. Each is inert."""

from collections.abc import Iterable

from tokspec.reports.records import Checked, Finding, ModelInfo, Result, Share
from tokspec.reports.visible import inert
from tokspec.spec import clauses
from tokspec.spec.plurals import counted

_NAMES_IN_A_SENTENCE = 3
_SHORT_DETAIL = 70
_SWEEP_TITLES = {
    "first and last": "text boundaries",
    "hazards": "escapes and reserved strings",
    "class strings": "character-class combinations",
    "atom pairs": "pairs of difficult strings",
    "familiar characters": "common characters",
    "neighbours": "adjacent tokens",
    "rival merges": "competing merges",
    "ties": "tied scores",
    "runs": "repeated characters",
    "repeats": "repeated calls",
    "mixtures": "random mixtures",
    "notation": "vocabulary notation",
}
"""Stores and results keep a sweep's name, so it stays where a clearer title is shown."""
_NOT_SWEEPS = ("corpus", "your regressions", "mutation", "generated tokenizers", "replay", "growth")
_WITHOUT_A_CAUSE = {
    "IN-2": "Token ids differ (cause not identified)",
    "CHAT-4": "The prompt differs (cause not identified)",
    "CHAT-10": "The ids of a chat differ (cause not identified)",
    "OFF-1": "Offsets differ (cause not identified)",
    "PREP-1": "The prepared input differs (cause not identified)",
    "DEC-1": "Decoded text differs (cause not identified)",
}
"""These clauses are cited for any unexplained difference, so their titles would mislead."""


def duration(seconds: float) -> str:
    if seconds < 99.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def percent(share: Share) -> str:
    """Return a share rounded down, so that only the whole is ever 100%."""
    if share.total <= 0:
        return "n/a"
    tenths = share.reached * 1000 // share.total
    return "<0.1%" if share.reached > 0 and not tenths else f"{tenths / 10:g}%"


def kind(finding: Finding) -> str:
    """Return `fault`, `note` or `fixed`. A fault that a campaign saw fixed counts for nothing."""
    return "fixed" if finding.status == "fixed" else finding.severity


def of_kind(findings: Iterable[Finding], wanted: str) -> list[Finding]:
    return [finding for finding in findings if kind(finding) == wanted]


def in_order(result: Result) -> list[Finding]:
    """Return the findings with faults first, then notes, then what was fixed."""
    return [each for name in ("fault", "note", "fixed") for each in of_kind(result.findings, name)]


def tally(findings: Iterable[Finding]) -> str:
    """Return `2 faults, 1 note`, or nothing if there is no finding."""
    kinds = [kind(finding) for finding in findings]
    parts = [counted(kinds.count(name), name) for name in ("fault", "note") if name in kinds]
    return ", ".join(parts + [f"{kinds.count('fixed'):,} fixed"] * ("fixed" in kinds))


def verdict_word(result: Result) -> str:
    return result.verdict.upper() + (" (partial)" if result.partial else "")


def verdict_sentence(result: Result) -> str:
    sentence = inert(result.summary) or _worked_out(result)
    if result.partial:
        sentence = sentence.rstrip(".") + ". The run stopped early, so this is not all of it."
    elif result.why_incomplete and result.verdict == "fail":
        sentence += " The run is incomplete, so there may be more."
    if kinds := [kind for engine in result.engines for kind in engine.accepted_declines]:
        sentence += f" Accepted as unanswered: {inert(', '.join(dict.fromkeys(kinds)))}."
    return sentence


def effort(result: Result) -> str:
    """Return what was found, on how many inputs, in what time."""
    inputs = [counted(result.cases, "input")] if result.cases or result.command != "lint" else []
    return "; ".join(filter(None, [tally(result.findings), *inputs, duration(result.seconds)]))


def source_title(name: str) -> str:
    return _SWEEP_TITLES.get(name, name)


def source_label(name: str) -> str:
    """Say where inputs came from, as in `sweep: text boundaries`."""
    return f"{'source' if name in _NOT_SWEEPS else 'sweep'}: {source_title(name)}"


def clause_label(clause_id: str) -> str:
    """Return `BPE-2 (merge order)`. A result from another version may cite an unknown id."""
    clause = clauses().get(clause_id)
    return f"{clause_id} ({clause.title})" if clause else inert(clause_id)


def engine_label(engine: Checked) -> str:
    version = "" if engine.name.endswith(engine.version) else engine.version
    return inert(f"{engine.name} {version}".strip())


def engine_name(result: Result, model: str, name: str) -> str:
    """Return an engine's name, with its version if another version of it ran beside it."""
    engines = [engine for engine in result.engines if engine.model == model]
    if any(other.name == f"{name} {other.version}" for other in engines):
        return next((engine_label(one) for one in engines if one.name == name), inert(name))
    return inert(name)


def model_details(model: ModelInfo) -> str:
    size = counted(model.vocabulary_size, "token") if model.vocabulary_size else ""
    digest = f"sha256 {model.sha256[:8]}" if model.sha256 else ""
    read = f"; read with {', '.join(model.files[1:])}" if model.files[1:] else ""
    return inert(", ".join(filter(None, [model.format, model.kind, size, digest])) + read)


def coverage_line(model: ModelInfo) -> str:
    """Return the share of clauses, tokens, merges and code points that were exercised."""
    return ", ".join(
        f"{inert(name)} {percent(share)} ({share.reached:,} of {share.total:,})"
        for name, share in shares(model).items()
    )


def shares(model: ModelInfo) -> dict[str, Share]:
    if (coverage := model.coverage) is None:
        return {}
    reached = len(coverage.clauses)
    found = {"clauses": Share(reached, reached + len(coverage.clauses_missed))} | coverage.shares
    return {name: share for name, share in found.items() if share.total > 0}


def not_checked(result: Result) -> list[str]:
    """Return what the verdict does not speak for."""
    missed = [
        f"{model.name}: no input exercised {', '.join(model.coverage.clauses_missed)}."
        for model in result.models
        if model.coverage and model.coverage.clauses_missed
    ]
    return [inert(line) for line in (*result.not_checked, *missed)]


def who(finding: Finding) -> str:
    """Return `acme on toy.json`, or only the model for a finding about the file."""
    return inert(" on ".join(filter(None, [finding.engine, finding.model])))


def title(finding: Finding) -> str:
    """Return the few words that tell a finding from the others: its cause, if it has one."""
    if finding.cause:
        return inert(finding.cause.title)
    if finding.summary:
        return inert(finding.summary)
    return inert(f"{finding.engine or 'the file'} {_what_is_wrong(finding)}")


def example(finding: Finding) -> str | None:
    """Return the text that shows a finding at a glance: not a prompt, nor two texts joined."""
    call = finding.call
    is_pair = call and isinstance(call.input, list | tuple) and len(call.input) > 1
    return None if is_pair or (call and call.chat is not None) else finding.text


def aside(finding: Finding) -> str:
    """Return the cause's detail in brackets, if it is short enough to follow the title."""
    detail = inert(finding.cause.detail) if finding.cause else ""
    return f" ({detail})" if 0 < len(detail) <= _SHORT_DETAIL else ""


def headline(result: Result, finding: Finding) -> str:
    """Return the clause, who broke it and on which file."""
    key = (finding.model, finding.engine)
    engine = next((each for each in result.engines if (each.model, each.name) == key), None)
    model = next((each for each in result.models if each.name == finding.model), None)
    digest = f" (sha256 {model.sha256[:8]})" if model and model.sha256 else ""
    where = inert(finding.model + digest)
    if finding.engine:
        name = engine_label(engine) if engine else inert(finding.engine)
        event = f"{name} {inert(_what_is_wrong(finding))}" + (f" on {where}" if where else "")
    else:
        event = title(finding) + (f", in {where}" if where else "")
    if finding.engine and not finding.cause and finding.clause in _WITHOUT_A_CAUSE:
        return f"{_WITHOUT_A_CAUSE[finding.clause]}: {event}"
    return f"{clause_label(finding.clause)}: {event}" if finding.clause else event


def _what_is_wrong(finding: Finding) -> str:
    if finding.actual and finding.actual.failure is not None:
        return "gives no answer"
    if finding.property == "agreement" or (finding.expected and finding.actual):
        other = finding.expected.who if finding.expected else "reference"
        if other == "reference":
            return "differs from the reference"
        if finding.property == "agreement":
            return f"differs from {other}"
    return f"breaks the property {finding.property}"


def _worked_out(result: Result) -> str:
    faults = of_kind(result.findings, "fault")
    models = _listed([model.name for model in result.models], "model")
    if result.verdict == "inconclusive":
        reasons = (f"The run is incomplete. {inert(why)}" for why in result.why_incomplete)
        return next(reasons, "Too little could be checked to give a verdict.")
    if result.comparison:
        return _compared(result, models or "the two tokenizers", len(faults))
    if faults:
        if not all(fault.engine for fault in faults):
            return f"Found {counted(len(faults), 'fault')}" + (f" in {models}." if models else ".")
        blamed = _listed([engine_name(result, one.model, one.engine) for one in faults], "engine")
        hit = _listed([fault.model for fault in faults if fault.model], "model")
        return f"Found {counted(len(faults), 'fault')} in {blamed}" + (
            f" on {hit}." if hit else "."
        )
    if result.verdict == "fail":
        return "The run failed."
    compared = [engine for engine in result.engines if engine.agreed]
    subjects = [engine for engine in compared if engine.role == "subject"]
    passed = [engine_name(result, one.model, one.name) for one in subjects or compared]
    if names := _listed(passed, "engine"):
        # A model that no engine answered on has not passed.
        tried = _listed([engine.model for engine in subjects or compared], "model")
        return f"Found no fault in {names} on {tried}, over {counted(result.cases, 'input')}."
    return "Found no fault" + (f" in {models}." if models else ".")


def _compared(result: Result, models: str, faults: int) -> str:
    if result.comparison == "identical":
        prompts = ", and the same prompt for every chat" * ("chat template" in result.facts)
        return f"Identical: {models} give the same ids on every input{prompts}."
    if result.comparison == "no difference found":
        inputs = counted(result.cases, "input")
        return f"No difference found: {models} differ in form, and agree on {inputs}."
    if not faults:
        return f"Different, but only as the notes say: {models} disagree on some inputs."
    return f"Different: {models} do not tokenize alike."


def _listed(names: list[str], noun: str) -> str:
    distinct = [inert(name) for name in dict.fromkeys(names)]
    if len(distinct) > _NAMES_IN_A_SENTENCE:
        return counted(len(distinct), noun)
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))


def servers(result: Result) -> list[str]:
    """Return, for each server, what was found at its URL and what was spent on it."""
    found = []
    for one in (one for one in result.engines if one.description):
        spent = [counted(one.requests or 0, "request")]
        spent += [counted(one.tokens, "token")] if one.tokens is not None else []
        found.append(inert(f"Found {one.description} The run took {' and '.join(spent)}."))
    return found
