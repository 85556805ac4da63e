"""Results of every shape, for the tests of the views."""

from dataclasses import fields, is_dataclass, replace

from tokspec.reports.records import (
    Call,
    Cause,
    Checked,
    Coverage,
    Finding,
    ModelInfo,
    Night,
    Outcome,
    Result,
    Share,
    Token,
    TraceStep,
)

HOSTILE = (
    "</script></textarea><img src=x onerror=alert(1)>\"'><b id=injected> ]]> &amp; {{7*7}} "
    "[bold red]x[/] [/nope] :smile: [a](//b) @someone ``` | \n# h"
    "\r\x00\x1b[2J\x9b\u202e\ud800\uffff"
)
UNSAFE = "\r\x00\x1b\x9b\u202e\ud800\uffff"
_CLOSED_FIELDS = {"severity", "verdict", "status", "role", "reads", "comparison", "hex"}


def tokens(*pairs):
    """Make tokens from ids and the text or bytes that each stands for."""
    made = []
    for id_, piece in pairs:
        data = piece.encode() if isinstance(piece, str) else piece
        made.append(Token(id_, data.decode("latin-1").replace(" ", "Ġ"), data.hex()))
    return tuple(made)


MODEL = ModelInfo(
    "toy.json",
    argument="models/toy.json",
    format="tokenizer.json",
    kind="byte-level BPE",
    sha256="9f2c41d0" * 8,
    vocabulary_size=50257,
    notices=("The pair template is not reproduced.",),
    coverage=Coverage(
        clauses=("ADD-1", "BPE-2", "BYTE-1"),
        clauses_missed=("ADD-5",),
        shares={"tokens": Share(49999, 50000), "merges": Share(30000, 50000)},
        cases_by_source={"code points": 300000, "vocabulary": 100000, "hypothesis": 12000},
    ),
    load_options={"policy": "full"},
)
ORACLE = Checked("toy.json", "hf", "hf", "0.23.3", "oracle", "native", ("encode",), agreed=412000)
SUBJECT = Checked(
    "toy.json", "acme", "cmd:acme", "0.3", "subject", "native", ("encode",), 410000, 1990, 7, 3
)
TIE = Finding(
    "7c1e09ab",
    "fault",
    "agreement",
    "acme",
    "BPE-2",
    "aaa",
    Cause(
        "rightmost-tie",
        "model",
        "Ties between merges go to the rightmost pair",
        "Among pairs of equal rank, join the leftmost.",
        "Reproduced on 40 fresh probes.",
    ),
    model="toy.json",
    count=1990,
    call=Call("encode", {"parse_special": True, "add_special": False}, text="aaa"),
    expected=Outcome("reference", tokens((1, "aa"), (0, "a"))),
    actual=Outcome("acme", tokens((0, "a"), (1, "aa"))),
    trace=(
        TraceStep("split", "SPLIT-1", "Split on the pattern", ("aaa",)),
        TraceStep("model", "BPE-2", "Merge", ("aa", "a")),
    ),
    found_by="vocabulary",
    replay="tokspec replay findings/bpe-2-7c1e.json",
)
CRASH = Finding(
    "0badc0de",
    "fault",
    "robustness",
    "acme",
    "PROP-6",
    "a" * 100000,
    model="toy.json",
    summary="acme was killed by SIGSEGV.",
    earlier_calls=(Call(text="warm up"),),
    expected=Outcome("reference", tokens(*[(2, "aaaa")] * 30), total_tokens=25000),
    actual=Outcome("acme", failure="killed by SIGSEGV", stderr="loading\nstack overflow\n"),
)
STREAM = Finding(
    "57ea4000",
    "fault",
    "streaming",
    "acme",
    "DEC-11",
    "ď",
    model="toy.json",
    stage="decode",
    call=Call("stream", {"skip_special": False}, ids=(128, 237)),
    expected=Outcome("reference", text="ď"),
    actual=Outcome("acme", chunks=("\ufffd", "\ufffd")),
)
SKEW = Finding(
    "5ce30151",
    "note",
    "agreement",
    "hf",
    "UNI-2",
    "\u1c89's",
    Cause("unicode-version", "split", "Uses another Unicode version", detail="Unicode 15.1"),
    model="toy.json",
    count=4382,
    expected=Outcome("reference", tokens((157, b"\xe1"), (110, b"\xb2\x89"), (338, "'s"))),
    actual=Outcome("hf", tokens((157, b"\xe1"), (110, b"\xb2\x89"), (6, "'"), (82, "s"))),
    excuse="U+1C89 became a letter in Unicode 16.",
)
PASS = Result(
    "check",
    "pass",
    412000,
    21.4,
    models=(MODEL,),
    engines=(ORACLE,),
    not_checked=("llama.cpp is not installed.",),
    facts={"profile": "standard", "seed": "0"},
    started="2026-03-01T02:00:00+00:00",
    tokspec="0.1.0",
)
FAILURE = replace(
    PASS, verdict="fail", findings=(SKEW, TIE, CRASH, STREAM), engines=(ORACLE, SUBJECT)
)
INCONCLUSIVE = replace(PASS, verdict="inconclusive", cases=0, engines=(replace(ORACLE, agreed=0),))
DIFF = replace(
    PASS,
    command="diff",
    verdict="fail",
    comparison="different",
    models=(replace(MODEL, name="toy.gguf", format="GGUF", coverage=None), MODEL),
    engines=(),
    findings=(
        Finding(
            "d1ff0001",
            "fault",
            "equivalence",
            "",
            "GGUF-3",
            "it's",
            Cause("pre-missing", "load", "tokenizer.ggml.pre is missing", "Set it to 'gpt-2'."),
            model="toy.gguf",
            expected=Outcome("toy.json", tokens((270, "it"), (338, "'s"))),
            actual=Outcome("toy.gguf", tokens((270, "it"), (6, "'"), (82, "s"))),
        ),
    ),
)
LINT = Result(
    "lint",
    "fail",
    0,
    0.3,
    (Finding("11170001", "fault", "lint", "", "", None, summary="The file has no merges."),),
    models=(replace(MODEL, coverage=None),),
)
CAMPAIGN = replace(
    FAILURE,
    command="fuzz",
    seconds=7260.0,
    models=(MODEL, replace(MODEL, name="spm.gguf", format="GGUF", kind="SentencePiece BPE")),
    engines=(ORACLE, SUBJECT, replace(SUBJECT, model="spm.gguf", diverged=4, errored=0)),
    findings=(
        replace(TIE, status="still failing"),
        replace(CRASH, status="fixed"),
        replace(STREAM, status="new", model="spm.gguf"),
        replace(SKEW, status="back again"),
    ),
    nights=tuple(
        Night(
            f"2026-03-{day + 1:02}T02:00:00+00:00",
            7200.0,
            9_000_000 + day,
            open_faults,
            new,
            fixed,
            {"tokens": Share(min(100, 80 + 4 * day), 100), "merges": Share(55 + 5 * day, 100)},
        )
        for day, (open_faults, new, fixed) in enumerate(
            [(3, 3, 0), (5, 2, 0), (4, 0, 1), (4, 1, 1), (2, 0, 2), (2, 0, 0), (2, 1, 1)]
        )
    ),
)
SAMPLES = {
    "pass": PASS,
    "failure": FAILURE,
    "inconclusive": INCONCLUSIVE,
    "diff": DIFF,
    "lint": LINT,
    "campaign": CAMPAIGN,
    "bare": Result("check", "fail", 0, 0, (Finding("", "fault", "", "", "", None),)),
}


def poisoned(value, poison=HOSTILE):
    """Return a record with `poison` added to every free string in it, however deep."""
    if is_dataclass(value):
        open_fields = [field.name for field in fields(value) if field.name not in _CLOSED_FIELDS]
        changes = {name: poisoned(getattr(value, name), poison) for name in open_fields}
        if isinstance(value, Token):
            changes["hex"] = value.hex + poison.encode("utf-8", "ignore").hex()
        return replace(value, **changes)
    if isinstance(value, tuple):
        return tuple(poisoned(item, poison) for item in value)
    if isinstance(value, dict):
        return {key + poison: poisoned(item, poison) for key, item in value.items()}
    return poison + value if isinstance(value, str) else value


def crowded(count):
    """Return a failure with `count` findings, each with an input of its own."""
    kinds = (TIE, STREAM, SKEW)
    findings = [replace(kinds[at % 3], id=f"{at:08x}", text=f"input {at}.") for at in range(count)]
    return replace(FAILURE, findings=tuple(findings))
