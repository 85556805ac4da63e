"""What transformers 4 and transformers 5 each make of a folder."""

from dataclasses import dataclass, replace
from functools import cached_property

from tokspec.impl.definition import Definition, Notice, Template
from tokspec.impl.errors import brief
from tokspec.impl.formats.companions import content_of
from tokspec.impl.formats.folders import classes, pipelines
from tokspec.impl.formats.folders.added_tokens import in_order_of_adding
from tokspec.impl.formats.folders.classes import TokenizerClass, Version
from tokspec.impl.formats.folders.pipelines import MARKER, Pipeline
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.formats.hf_json.reader import number_added
from tokspec.impl.models.base import BYTE_TOKENS, Model
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.byte_table import ALPHABET
from tokspec.impl.stages.charsmap import Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.normalizers import BertCleanup, PadIdeographs, Prepend
from tokspec.impl.stages.span_rules import Trim
from tokspec.impl.stages.splitters import PrefixSpace
from tokspec.impl.stages.templates import Slot, Slots, Text
from tokspec.spec import implements

_FLAGS = ("add_bos_token", "add_eos_token")
_TEXTS: dict[str, Text] = {"A": "A", "B": "B"}
_NOT_SET_BY_MPNET = (BertCleanup, PadIdeographs)


@dataclass
class Loaded:
    """A folder's tokenizer in one version of transformers, a part at a time."""

    version: Version
    kind: TokenizerClass
    file: Definition
    settings: Settings

    def __post_init__(self) -> None:
        self.notices: list[Notice] = []
        self._is_json = self.file.source.format.startswith("tokenizer.json")
        self._is_rebuilt = self.version == 5 and self.kind.pipeline is not None
        self._keeps_stages = self.version == 5 and classes.keeps_the_json(
            self.kind, self.settings, self.file.source.format
        )

    def _is(self, kind: TokenizerClass) -> bool:
        return self.kind.name == kind.name

    @cached_property
    def definition(self) -> Definition:
        """A SentencePiece model stays the file's; `pieces.converted_model` is the library's."""
        ordinary = self.file.tokens if not self._is_json else self._vocabulary
        return replace(
            self.file,
            model=self.model,
            tokens={**ordinary, **{token.id: token.content for token in self.added}},
            added=self.added,
            template=self.template,
            pair=self.pair,
            trims=self.trims,
            **self.pipeline._asdict(),
        )

    @cached_property
    def _vocabulary(self) -> dict[int, str]:
        beyond = {one.id for one in self.file.added if one.content not in self.file.model.ids}
        return {id: text for id, text in self.file.tokens.items() if id not in beyond}

    @cached_property
    def added(self) -> tuple[AddedToken, ...]:
        declared = in_order_of_adding(self.version, self.kind, self.settings, self.file)
        special = {token.content for token in declared if token.special}
        declared = [replace(one, special=one.content in special) for one in declared]
        return number_added(declared, self.file.model.ids, len(self._vocabulary), self.notices)

    @cached_property
    def roles(self) -> dict[str, str]:
        named = self.settings.named(self.kind.roles)
        return {role: content_of(value) or "" for role, value in named.items()}

    def _ids(self, *texts: str | None) -> tuple[int, ...]:
        added = {token.content: token.id for token in self.added}
        found = (added.get(text, self.file.model.ids.get(text)) for text in texts if text)
        return tuple(id for id in found if id is not None)

    @property
    def template(self) -> Template:
        return self._templates[0]

    @property
    def pair(self) -> Slots | None:
        return self._templates[1]

    @cached_property
    @implements("DIR-5", "PREP-7")
    def _templates(self) -> tuple[Template, Slots | None]:
        kind, flag = self.kind, self.settings.flag
        follows_flags = self.version == 4 and kind.adds_bos is not None
        if self._is_json and not follows_flags:
            if self.version == 5 and self._is(classes.GPT_NEOX):
                return Template(), _joined(Template())
            has_own = (kind.template and not self._is(classes.ALBERT)) or self._is(classes.WHISPER)
            if not (self._is_rebuilt and has_own):
                return self.file.template, self.file.pair
        if self._is(classes.WHISPER):
            prefix, suffix = self._ids(*self._whisper_prefix()), self._ids(self.roles.get("eos"))
            return Template(prefix, suffix), _joined(Template(prefix), Template((), suffix))
        has_flags = not self.settings.config.fields.keys().isdisjoint(_FLAGS)
        own = (
            None if self.version == 5 and self._is(classes.ALBERT) and has_flags else kind.template
        )
        before, after = own or (
            ("bos",) * flag("add_bos_token", follows_flags and bool(kind.adds_bos)),
            ("eos",) * flag("add_eos_token", False),
        )
        repeats = self.version == 5 or follows_flags
        if not repeats and not kind.template:
            before, after = before * self._is(classes.GPT2), ()
        prefix, suffix = (self._ids(*map(self.roles.get, roles)) for roles in (before, after))
        if own:
            return Template(prefix, suffix, kind.type_ids), self._class_pair()
        template = Template(prefix, suffix)
        return template, _joined(template, template if repeats else Template())

    def _class_pair(self) -> Slots:
        slots: list[Slot] = []
        words = ((self.version == 4 and self.kind.pair_in_4) or self.kind.pair).split()
        for name, _, type_id in (word.partition(":") for word in words):
            contents = (_TEXTS[name],) if name in _TEXTS else self._ids(self.roles.get(name))
            slots += [Slot(content, int(type_id or 0)) for content in contents]
        return tuple(slots)

    @cached_property
    @implements("PREP-7")
    def trims(self) -> tuple[Trim, ...]:
        """Both versions of RoBERTa's class set the options of its post-processor."""
        keeps_own = self.version == 4 and self._is_json and not self.file.trims
        if keeps_own or not self._is(classes.ROBERTA):
            return self.file.trims
        trims = self.settings.config.fields.get("trim_offsets") is not False
        return (Trim(self.settings.flag("add_prefix_space", False)),) * trims

    def _whisper_prefix(self) -> list[str]:
        language, task = (self.settings.config.get(key, str, "") for key in ("language", "task"))
        if language and not self._ids(f"<|{language.lower()}|>"):
            text = f"the language {brief(language)} is not reproduced; give its code, such as 'en'"
            self.notices.append(Notice("warning", text))
        untimed = "notimestamps" * (not self.settings.flag("predict_timestamps", False))
        return [f"<|{name}|>" for name in ("startoftranscript", language.lower(), task, untimed)]

    @cached_property
    @implements("DIR-4")
    def pipeline(self) -> Pipeline:
        own = Pipeline(self.file.normalizers, self.file.splitters, self.file.decoders)
        if self.kind.pipeline is None:
            return self._with_prefix_space(own) if self.version == 4 else own
        if self._keeps_stages:
            return own
        built = self.kind.pipeline(self.settings, self._charsmap())
        if self.version == 5:
            return built
        is_stated = self.settings.config.has("add_prefix_space")
        if self._is(classes.LLAMA) and (is_stated or not self._is_json):
            return self._legacy_llama(built)
        if self._is(classes.T5) and is_stated:  # it then converts the SentencePiece model anew
            prefixes = self.settings.flag("add_prefix_space", True)
            return built._replace(
                splitters=pipelines.marked_words("always" if prefixes else "never")
            )
        if not self._is_json:
            bare = (step for step in built.splitters if not isinstance(step, PrefixSpace))
            return built._replace(splitters=tuple(bare)) if self._is(classes.QWEN2) else built
        if self.kind.model == "WordPiece" and any(type(s) is BertCleanup for s in own.normalizers):
            if self._is(classes.MPNET):  # which passes over tokenize_chinese_chars
                kept = (step for step in own.normalizers if type(step) in _NOT_SET_BY_MPNET)
                steps = (step for step in built.normalizers if type(step) not in _NOT_SET_BY_MPNET)
                return own._replace(normalizers=(*kept, *steps))
            return own._replace(normalizers=built.normalizers)
        return own if self._is(classes.LLAMA) else self._with_prefix_space(own)

    def _with_prefix_space(self, own: Pipeline) -> Pipeline:
        """transformers 4 sets the option on a ByteLevel pre-tokenizer that stands alone."""
        steps = pipelines.gpt2(self.settings).splitters
        is_null = self.settings.config.fields.get("add_prefix_space", False) is None
        is_alone = own.splitters in (steps[-2:], (PrefixSpace(), *steps[-2:]))
        return own._replace(splitters=steps) if is_alone and not is_null else own

    def _legacy_llama(self, built: Pipeline) -> Pipeline:
        if not (
            self.settings.flag("legacy", True) and self.settings.flag("add_prefix_space", True)
        ):
            return built  # without a prefix, the two ways to write markers give the same ids
        return built._replace(normalizers=(Prepend(MARKER), pipelines.MARK_SPACES), splitters=())

    def _charsmap(self) -> pipelines.Charsmap:
        for step in self.file.normalizers:
            if isinstance(step, Precompiled | SentencePieceNormalizer) and step.charsmap:
                return (Precompiled(step.charsmap),)
        return ()

    @cached_property
    @implements("DIR-4")
    def model(self) -> Model:
        """transformers 5 takes the vocabulary and the merges from a file, and no option."""
        model = self.file.model
        if self._keeps_stages or not (self._is_rebuilt and self._is_json):
            return model
        if isinstance(model, WordPiece):
            return replace(model, unk=self.roles.get("unk"), prefix="##", max_characters=100)
        if isinstance(model, Unigram):
            unk = model.unk if self.kind.unk_id is None else self.file.tokens.get(self.kind.unk_id)
            return replace(model, unk=unk, byte_fallback=False)
        assert isinstance(model, MergeBpe)
        model = replace(model, ignore_merges=False, prefix="", suffix="")
        falls_back = self.kind.format == "SentencePiece"
        if all(map(model.ids.__contains__, BYTE_TOKENS if falls_back else ALPHABET)):
            return replace(model, byte_fallback=falls_back or model.byte_fallback)
        unk = self.roles.get("unk") if self._is(classes.GEMMA) else None
        return replace(model, byte_fallback=falls_back, unk=unk)


def _joined(first: Template, second: Template | None = None) -> Slots:
    """Return the pair template that gives type 1 to the second text and to what is around it."""
    slots = (second or Template()).slots
    return (*first.slots, *(Slot("B" if content == "A" else content, 1) for content, _ in slots))
