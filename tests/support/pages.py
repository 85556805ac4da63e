"""A result for each kind of page: those of `results`, and the kinds that only the page draws."""

from dataclasses import replace

from support.results import CAMPAIGN, DIFF, FAILURE, PASS, SAMPLES, SUBJECT, TIE, tokens
from tokspec.reports.records import Call, Impact, Outcome, PropertyRow, Reproducer, Trigger

_PROMPT = '<|im_start|>assistant\n<tool_call>\n{"a": "%s"}\n</tool_call><|im_end|>\n%s'
_CHAT = {"messages": [{"role": "assistant", "tool_calls": [{"arguments": {"a": ">"}}]}]}
_WORD = tokens((7, "un"), (8, "do"))
_PAIR = tokens((101, "[CLS]"), *[(9, "passage")] * 30, (102, "[SEP]"), (0, "[PAD]"))

CHAT = replace(
    TIE,
    clause="CHAT-6",
    call=Call("render", chat=_CHAT),
    expected=Outcome("reference", text=_PROMPT % (">", "<|im_start|>assistant\n")),
    actual=Outcome("acme", text=_PROMPT % ("\\u003e", "")),
    trace=(),
    fix_in="server code",
    reproducer=Reproducer("python", 'if acme.render("<b>"):\n    exit(1)', "pip install acme"),
)
OFFSETS = replace(
    TIE,
    clause="OFF-1",
    text="undo",
    cause=None,
    call=Call("offsets", {"add_special": False}, text="undo"),
    expected=Outcome("reference", _WORD, offsets=((0, 2), (2, 4))),
    actual=Outcome("acme", _WORD, offsets=((0, 2), (1, 5))),
    trigger=Trigger("Fails on a word of two tokens.", (Call(text="undo"),), (Call(text="do"),)),
    impact=Impact(3, 128, "lines of ordinary text"),
)
PREPARE = replace(
    TIE,
    id="93e9a3e0",
    clause="PREP-5",
    text="\n" + " passage" * 30,
    call=Call("prepare", {"pad_to": 33}, input=["", " passage" * 30]),
    expected=Outcome("reference", _PAIR, type_ids=(0,) * 33, attention_mask=(1,) * 32 + (0,)),
    actual=Outcome("acme", _PAIR[:-1], type_ids=(0,) * 32, attention_mask=(1,) * 32),
)
REASONS = tuple(f"acme declined part {at}; `--accept-declined` accepts that." for at in range(5))
_SERVER = replace(SUBJECT, description="llama-server at http://127.0.0.1:8080.", requests=648)


def property_rows(model, *engines):
    """Return a table in which each engine has a property of each status."""
    return tuple(
        row
        for engine in engines
        for row in (
            PropertyRow("agreement", engine, "broken", 5000, model, failing=12, example="aaa"),
            PropertyRow("round-trip", engine, "held", 2000, model),
            PropertyRow("streaming", engine, "not checked", 0, model, reason=f"{engine} cannot"),
        )
    )


_MANY = [f"engine-{at}" for at in range(12)]
PAGES = SAMPLES | {
    "properties": replace(FAILURE, properties=property_rows("toy.json", "acme", "hf")),
    "many engines": replace(
        CAMPAIGN,
        engines=tuple(replace(SUBJECT, name=name) for name in _MANY),
        properties=property_rows("toy.json", *_MANY) + property_rows("spm.gguf", "acme"),
    ),
    "server": replace(FAILURE, findings=(CHAT,), engines=(_SERVER,)),
    "encodings": replace(FAILURE, findings=(OFFSETS, PREPARE)),
    "incomplete": replace(
        PASS, verdict="inconclusive", why_incomplete=REASONS, not_checked=REASONS
    ),
    "repair": replace(
        DIFF, command="repair", engines=PASS.engines, facts={"tokenizer.ggml.pre": "set to 'gpt-2'"}
    ),
}
