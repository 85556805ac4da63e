"""What decides the inputs of a run and their expected answers, as a baseline records it."""

from tokspec import corpus
from tokspec.findings.ids import identity_of
from tokspec.properties.inputs.sweeps.base import PROFILES
from tokspec.reports.records import ModelInfo, Result

Conditions = dict[str, str]


def name_of(result: Result) -> str | None:
    """Name the inputs of a run, if they are the same each time."""
    profile, seed, budget = (result.facts.get(name, "") for name in ("profile", "seed", "budget"))
    if profile not in PROFILES or not seed or budget.endswith(" s"):
        return None
    return f"profile {profile}, seed {seed}" + f", budget {budget}" * bool(budget)


def has_seed_of(result: Result, name: str) -> bool:
    """Say whether a run has the seed of the one that `name_of` named."""
    return f"seed {result.facts['seed']}" in name.split(", ")


def of(result: Result, model: ModelInfo, engine: str, *, with_corpus: bool) -> Conditions:
    """Return all but the profile that another run needs in order to show the same fault."""
    rows = (one for one in result.engines if (one.model, one.name) == (model.name, engine))
    found = {
        "seed": result.facts.get("seed", ""),
        "corpus": result.facts.get(corpus.DIGEST, "unknown") * with_corpus,
        "identity": identity_of(model)[:16] * (identity_of(model) != model.sha256),
        "pattern": model.load_options.get("pattern", ""),
        "unicode_version": model.load_options.get("unicode_version", ""),
        # It is a path, which depends on the working folder.
        "special_tokens": "given" * ("special_tokens" in model.load_options),
        "accepted_declines": " ".join(sorted(k for one in rows for k in one.accepted_declines)),
    }
    return {name: value for name, value in found.items() if value}
