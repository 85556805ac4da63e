"""tokspec's checks as pytest tests: `test_port = suite("tokenizer.json", MyTokenizer)`."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from tokspec import outputs, settings
from tokspec.impl.errors import TokspecError, UsageError
from tokspec.loading import GivenTemplates, GivenTokens, SpecialTokens
from tokspec.oracles.engine import Role
from tokspec.oracles.transport import in_process
from tokspec.oracles.transport.in_process import Factory
from tokspec.properties.inputs import input_kinds
from tokspec.properties.inputs.sweeps.base import PROFILES, Profile
from tokspec.properties.invariants import PROPERTIES
from tokspec.pytest_support.cases import SuiteCase, run

__all__ = ["suite"]

Name = str | os.PathLike[str]


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def suite(
    models: Name | Sequence[Name] = (),
    subjects: str | Factory | Sequence[str | Factory] = (),
    *,
    oracles: str | Sequence[str] = (),
    same_as: Name | None = None,
    regressions: Name | None = None,
    corpus: Name | Sequence[Name] = (),
    corpus_column: str | Sequence[str] = (),
    baseline: Name | None = None,
    profile: Profile | None = None,
    pattern: str | None = None,
    special_tokens: SpecialTokens = None,
    timeout_seconds: float | None = None,
    accept_declined: str | Sequence[str] = (),
    chat_template: Name | None = None,
) -> Callable[..., None]:
    """Return a test function with a case for each model, engine and property.

    Assign it to a name that starts with `test`. A subject is an ENGINE string, or a function that
    takes the model's path and returns a tokenizer to run in this process. `same_as` is another
    file that must tokenize as the one model does. What is left out is taken from the settings.
    """
    __tracebackhide__ = True
    own = settings.load()
    names = [os.fspath(model) for model in _listed(models)] or list(own.models)
    engines: list[tuple[str | Factory, Role]] = [(one, "subject") for one in _listed(subjects)]
    engines += [(one, "oracle") for one in _listed(oracles)]
    if not engines and same_as is None:
        engines += [(one, "subject") for one in own.subjects]
        engines += [(one, "oracle") for one in own.oracles]
    _require_sense(names, [engine for engine, _ in engines], same_as, profile)
    common = SuiteCase(
        corpus=tuple(Path(one).absolute() for one in _listed(corpus) or own.corpus),
        corpus_column=tuple(_listed(corpus_column)) or own.corpus_column,
        regressions=_absolute(regressions or own.regressions),
        baseline=_absolute(baseline or own.baseline),
        profile=profile or own.profile or "quick",
        seed=own.seed or 0,
        pattern=pattern or own.pattern,
        special_tokens=GivenTokens.of(
            own.special_tokens if special_tokens is None else special_tokens
        ),
        timeout_seconds=timeout_seconds or own.timeout or SuiteCase.timeout_seconds,
        accept_declined=input_kinds.checked(accept_declined or own.accept_declined),
        templates=GivenTemplates.of(template := chat_template or own.chat_template),
        unicode_version=own.unicode_version,
    )
    cases = [pytest.param(case, id=id) for id, case in _cases(common, names, engines, same_as)]

    def test(request: pytest.FixtureRequest, case: SuiteCase) -> None:
        try:
            return run(case, request)
        except TokspecError as error:
            message = f"tokspec: {error}"
        pytest.fail(message, pytrace=False)

    specs = (engine for engine, _ in engines if isinstance(engine, str))
    files = (own.file, common.baseline, common.regressions, template, *common.corpus)
    inputs = filter(None, outputs.inputs_of([*names, same_as], specs, files))
    mark = pytest.mark.tokspec(inputs=[os.path.abspath(path) for path in inputs])
    return mark(pytest.mark.parametrize("case", cases)(test))


def _absolute(path: Name | None) -> Path | None:
    return None if path is None else Path(path).absolute()


def _require_sense(
    models: list[str], engines: list[str | Factory], same_as: Name | None, profile: str | None
) -> None:
    """A suite without tests would pass, so it is refused."""
    __tracebackhide__ = True
    if not models:
        raise UsageError("suite() has no model; pass one, or set `models` in the settings")
    if not engines and same_as is None:
        raise UsageError("suite() has nothing to test; pass a subject, oracles= or same_as=")
    if same_as is not None and len(models) > 1:
        raise UsageError("same_as= goes with one model; call suite() once for each pair")
    if profile not in (None, *PROFILES):
        raise UsageError(f"there is no profile {profile!r}; use {', '.join(PROFILES)}")
    for engine in engines:
        if not isinstance(engine, str) and not callable(engine):
            raise UsageError(
                f"a subject cannot be a {type(engine).__name__}; pass an ENGINE string, or a "
                "function that takes the model's path and returns the tokenizer"
            )


def _short_names(models: list[str]) -> list[str]:
    """Return as few of each path's last parts as tell the models apart."""
    for depth in range(1, 5):
        names = ["/".join(Path(model).parts[-depth:]) for model in models]
        if len(set(names)) == len(names):
            return names
    return models


def _cases(
    common: SuiteCase,
    models: list[str],
    engines: list[tuple[str | Factory, Role]],
    same_as: Name | None,
) -> Iterator[tuple[str, SuiteCase]]:
    checks = [*PROPERTIES, "sweeps", *["regressions"] * bool(common.regressions)]
    for model, name in zip(models, _short_names(models), strict=True):
        for engine, role in engines:
            label = engine if isinstance(engine, str) else in_process.label(engine)
            prefix = f"{name}-{label}" if len(engines) > 1 else name
            with_engine = replace(common, model=model, engine=engine, role=role)
            yield from (
                (f"{prefix}-{check}", replace(with_engine, check=check)) for check in checks
            )
        if same_as:
            yield (
                f"{name}-equivalence",
                # Two files are compared as they are, so neither is pinned.
                replace(
                    common,
                    model=model,
                    engine=os.fspath(same_as),
                    check="equivalence",
                    unicode_version=None,
                ),
            )
