"""Put `offsets` and `prepare` to the reference and to tokenizers 0.23, and count the outcomes.

benchmarks/offsets.py runs the same at length.
"""

import json
from collections import Counter
from dataclasses import astuple
from itertools import product
from random import Random

import tokenizers

from tokspec.impl.definition import Source
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.formats import text_io
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.stages.lengths import SIDES, STRATEGIES
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import exclusions
from tokspec.oracles.deviations import failures, hf_alignment, hf_offsets
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import ENCODE
from tokspec.properties import generated
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext


def attempt(call, *arguments, **options):
    """Return None for an error. A panic of tokenizers is no `Exception`."""
    try:
        return call(*arguments, **options)
    except BaseException as error:
        if type(error) is Exception or type(error).__name__ in ("EncodeError", "PanicException"):
            return None
        raise


def their_offsets(oracle, text, add_special):
    oracle.no_truncation()
    oracle.no_padding()
    found = attempt(oracle.encode, text, add_special_tokens=add_special)
    return None if found is None else (found.ids, found.offsets)


def their_input(oracle, texts, padding, **options):
    """`padding` holds `pad_id` and `pad_type_id`; the options are those of `prepare`."""
    oracle.no_truncation()
    oracle.no_padding()
    if options.get("max_length") is not None:
        oracle.enable_truncation(
            options["max_length"],
            strategy=options.get("truncation", "longest_first"),
            direction=options.get("truncation_side", "right"),
        )
    if options.get("pad_to") is not None:
        side = options.get("padding_side", "right")
        oracle.enable_padding(length=options["pad_to"], direction=side, **padding)
    found = attempt(oracle.encode, *texts)
    return None if found is None else (found.ids, found.type_ids, found.attention_mask)


class Comparison:
    """The outcomes for one tokenizer.json."""

    def __init__(self, content):
        """A file without `padding` is given one with id 1, which no default would guess."""
        self.oracle = tokenizers.Tokenizer.from_str(content)
        document = text_io.parse_json(content)
        if not self.oracle.padding:
            self.oracle.enable_padding(pad_id=1)
            document["padding"] = {"strategy": "BatchLongest", "pad_id": 1, "pad_token": ""}
        self.padding = {key: self.oracle.padding[key] for key in ("pad_id", "pad_type_id")}
        self.definition = json_reader.read(document, Source("tokenizer.json"))
        self.tokenizer = Tokenizer(self.definition)
        self.is_ambiguous = exclusions.old_hf_exclusion(self.definition)
        self.counts, self.unexplained = Counter(), []

    def offsets(self, text, add_special):
        found = attempt(self.tokenizer.offsets, text, add_special)
        ours, theirs = (
            found and (found.ids, found.offsets),
            their_offsets(self.oracle, text, add_special),
        )
        if (found and found.ids) != attempt(self.tokenizer.encode, text, add_special=add_special):
            self.unexplained.append(f"offsets({text!r}) and encode give other ids")
        if found and not all(0 <= start <= end <= len(text) for start, end in found.offsets):
            self.unexplained.append(f"offsets({text!r}) leaves the text")
        if ours == theirs:
            self.counts["offsets agreed" if ours else "both refuse"] += 1
        elif reason := self._explain_offsets(text, add_special, ours, theirs):
            self.counts[reason] += 1
        else:
            self.unexplained.append(f"offsets({text!r}, {add_special}): {ours}, not {theirs}")

    def _explain_offsets(self, text, add_special, ours, theirs):
        if ours and theirs and ours[0] == theirs[0]:
            overrun = hf_offsets.with_overruns(
                self.tokenizer.definition, text, add_special=add_special
            )
            if astuple(overrun) == theirs:
                return "span beyond its piece"
        return self._known_in_encode(text)

    def _known_in_encode(self, text):
        """Name the listed deviation by which tokenizers gives other ids for a text, or none."""
        if self.is_ambiguous and self.is_ambiguous(ENCODE, text):
            return "either added token"
        theirs = their_offsets(self.oracle, text, False)
        ids = theirs and theirs[0]
        if ids == attempt(self.tokenizer.encode, text):
            return None
        if change := hf_alignment.repeats_inserted_text(self.definition):
            if ids == attempt(change.wrap(self.tokenizer).encode, text):
                return "hf-inserted-text-repeats"
        try:
            self.oracle.encode(text)
        except BaseException as panic:
            failure = Failure("error", f"{type(panic).__name__}: {panic}")
            for id, recognises in failures.RECOGNISERS.items():
                if id.startswith("hf-") and recognises(self.definition, ENCODE, text, failure):
                    return id
        return None

    def prepare(self, texts, **options):
        theirs = their_input(self.oracle, texts, self.padding, **options)
        found = attempt(self.tokenizer.prepare, *texts, **options)
        if (ours := found and astuple(found)) == theirs:
            self.counts["prepare agreed" if ours else "both refuse"] += 1
        elif reason := next(filter(None, map(self._known_in_encode, texts)), None):
            self.counts[reason] += 1
        elif ours is None and self._ignores_the_limit(texts, theirs, options):
            self.counts["limit below the template"] += 1
        else:
            self.unexplained.append(f"prepare({texts}, {options}): {ours}, not {theirs}")

    def _ignores_the_limit(self, texts, theirs, options):
        special = self.oracle.num_special_tokens_to_add(len(texts) == 2)
        uncut = their_input(self.oracle, texts, self.padding, **options | {"max_length": None})
        return (
            options["max_length"] is not None
            and options["max_length"] < special
            and theirs == uncut
        )

    def prepare_around_limits(self, texts, rng, count):
        """Ask about `count` requests, with each length next to one at which the answer changes."""
        lengths = [len((their_offsets(self.oracle, text, False) or [()])[0]) for text in texts]
        special = self.oracle.num_special_tokens_to_add(len(texts) == 2)
        edges = {0, *lengths, 2 * min(lengths), min(lengths) // 2, sum(lengths)}
        limits = sorted({max(special + edge + step, 0) for edge in edges for step in (-1, 0, 1)})
        requests = list(product([None, *limits], STRATEGIES, SIDES, SIDES))
        for limit, strategy, cut_side, pad_side in rng.sample(requests, min(count, len(requests))):
            self.prepare(
                texts,
                max_length=limit,
                truncation=strategy,
                truncation_side=cut_side,
                pad_to=rng.choice([None, limit, *rng.sample(limits, 2)]),
                padding_side=pad_side,
            )

    def run(self, texts, *, inputs, requests):
        """Ask for the offsets of every text, and prepare `inputs` single texts and pairs."""
        rng = Random(0)
        for at, text in enumerate(texts):
            self.offsets(text, add_special=at % 2 == 1)
        short = [text for text in texts if len(text) < 2000]
        for at in range(inputs):
            self.prepare_around_limits(rng.choices(short, k=1 + (at % 3 > 0)), rng, requests)
        return self


def swept_texts(definition, profile, most):
    """Return up to `most` texts of each sweep."""
    context, found = ModelContext(definition), {}
    for unit in sweeps.plan(context, profile, 0, without=["hypothesis"]):
        found.setdefault(unit.sweep, []).extend(t for b in unit.batches(context) for t in b.texts)
    chosen = (Random(0).sample(texts, min(most, len(texts))) for texts in found.values())
    return list(dict.fromkeys(text for texts in chosen for text in texts))


def on_generated(seed):
    """Compare on the tokenizer of a seed, as it is and with a richer post-processor and padding.

    Returns nothing for a file that the reference refuses by name, or that tokenizers cannot load.
    """
    made = generated.generate(seed, ["tokenizer.json"])
    content = made.content.decode()
    richer = with_richer_sections(json.loads(content), seed)
    if attempt(tokenizers.Tokenizer.from_str, content) is None:
        return []
    try:
        both = [Comparison(content), Comparison(json.dumps(richer))]
    except UnsupportedError:
        return []
    texts = [*made.texts, *(f" {text} " for text in made.texts[:6])]
    return [one.run(texts, inputs=3, requests=8) for one in both]


def with_richer_sections(document, seed):
    """The generator's files have no padding, and few type ids or trimming options."""
    rng = Random(seed)
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_token": "x"}
    padding |= {"pad_id": rng.randrange(4), "pad_type_id": rng.randrange(3)}
    return document | {"post_processor": _post_processor(rng), "padding": padding}


def _post_processor(rng):
    def trimming():
        return {key: rng.random() < 0.7 for key in ("trim_offsets", "add_prefix_space")}

    def steps(*sequences):
        names = [*sequences, *rng.choices("xy", k=rng.randrange(4))]
        rng.shuffle(names)
        kinds = ["Sequence" if name in sequences else "SpecialToken" for name in names]
        return [
            {kind: {"id": name, "type_id": rng.randrange(3)}}
            for kind, name in zip(kinds, names, strict=True)
        ]

    table = {
        name: {"id": name, "ids": ids, "tokens": [name] * len(ids)}
        for name, ids in {"x": [0], "y": [2, 1]}.items()
    }
    ends = {"cls": ["x", 0], "sep": ["y", 1]}
    before = [
        {"type": "BertProcessing", **ends},
        {"type": "RobertaProcessing", **ends, **trimming()},
        {"type": "ByteLevel", **trimming()},
    ]
    template = {"single": steps("A"), "pair": steps("A", "B"), "special_tokens": table}
    processors = rng.choices(before, k=rng.randrange(3))
    processors += [{"type": "TemplateProcessing", **template}] * rng.randrange(2)
    processors += [{"type": "ByteLevel", **trimming()}] * (rng.random() < 0.3)
    return {"type": "Sequence", "processors": processors}
