"""`tokspec fuzz`, `report` and `merge`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common, stored
from tokspec.commands.common import DEFAULT_STORE
from tokspec.impl.errors import UsageError
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from tokspec.campaign.driver import CampaignPlan
    from tokspec.reports.records import Result
    from tokspec.runner.pool import Pool

Store = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help=f"Where the campaign is kept ({DEFAULT_STORE})."),
]
Baseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Faults that are accepted, and so are notes.")
]


def fuzz(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL", help=common.MODEL_HELP, show_default=False),
    ] = None,
    subject: common.Subjects = None,
    oracle: common.Oracles = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Such as 90s, 20m or 8h.")
    ] = None,
    store: Store = None,
    corpus: common.Corpus = None,
    corpus_column: common.CorpusColumns = None,
    baseline: Baseline = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="By default the store's own, drawn at random.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Workers; by default one a core.")
    ] = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Do the I-th of N shares of the work, from 1.")
    ] = "1/1",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
    generated: Annotated[
        bool | None,
        typer.Option(
            "--generated/--no-generated",
            help="Give generated tokenizers to subjects too, or to nobody; by default, to oracles.",
            show_default=False,
        ),
    ] = None,
    accept_declined: common.AcceptDeclined = None,
    timeout: common.Timeout = None,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
    chat_template: common.ChatTemplate = None,
    settings: common.SettingsFile = None,
    no_settings: common.NoSettings = False,
    json: common.Json = None,
    html: common.Html = None,
    junit: common.Junit = None,
    markdown: common.Markdown = None,
    verbose: common.Verbose = False,
) -> None:
    """Search for faults for a set time, going on from where the last run on this store ended.

    Every engine is run on every MODEL. Without --subject or --oracle, every oracle that applies
    is used. Stored findings are replayed first, and marked still failing, fixed or back again.
    """
    began = monotonic()
    from tokspec import trust
    from tokspec.campaign import arguments
    from tokspec.campaign.driver import CampaignPlan
    from tokspec.campaign.store import FILE_NAME
    from tokspec.commands.check import DEFAULT_MODEL
    from tokspec.corpus import Corpus
    from tokspec.findings import baseline as baselines
    from tokspec.oracles.engine_spec import refuse_servers
    from tokspec.runner.job import Job

    views = common.views(json, html, junit, markdown)
    engines = [*(subject or ()), *(oracle or ())]
    given = [*(corpus or ()), baseline, settings, chat_template, special_tokens]
    with common.reporting(
        "fuzz", views, models=models or (), engines=engines, files=given
    ) as reports:
        file = common.read_settings(settings, no_settings)
        folder = store or file.fuzz.store or DEFAULT_STORE
        reports.add({}, [*file.inputs(), folder / FILE_NAME])
        reports.keep_in(folder, "html")
        reports.begin()
        if not (duration := duration or file.fuzz.duration):
            raise UsageError("say how long to run, as in --for 20m")
        if scheduler and jobs:
            raise UsageError("with --scheduler the cluster sets the number of workers; drop --jobs")
        seconds, share = common.duration(duration), arguments.shard(shard)
        subjects, oracles = tuple(subject or ()), tuple(oracle or ())
        if not subjects and not oracles:
            subjects, oracles = file.fuzz.subjects, file.fuzz.oracles
        first = Job.of(
            "",
            subjects,
            oracles,
            pattern=pattern or file.pattern,
            special_tokens=special_tokens or file.special_tokens,
            timeout_seconds=timeout or file.timeout or DEFAULT_TIMEOUT_SECONDS,
            accept_declined=accept_declined or file.accept_declined,
            chat_template=chat_template or file.chat_template,
            unicode_version=file.unicode_version,
        )
        refuse_servers(*first.subjects, *first.oracles)
        names = dict.fromkeys(models or file.fuzz.models or [DEFAULT_MODEL])
        each = [replace(first, model=name) for name in names]
        targets, gaps = arguments.with_generated(each, generated)
        baseline = baseline or file.baseline
        accepted = baselines.read(baseline) if baseline else baselines.Baseline()
        with common.plain_warnings():
            texts = corpus or file.fuzz.corpus
            own = Corpus(texts, corpus_column or file.fuzz.corpus_column)
            units, gaps = own.units if texts else None, [*gaps, *own.gaps()]
            seed = file.seed if seed is None else seed
            plan = CampaignPlan(
                targets=targets,
                seconds=seconds,
                seed=seed,
                shard=share,
                corpus=units,
                gaps=gaps,
                began=began,
            )
            trust.remember([*subjects, *oracles], names)
            result = accepted.apply(_run(plan, folder, jobs or file.fuzz.jobs, scheduler))
        common.finish(replace(result, facts=result.facts | own.facts()), reports, verbose=verbose)


def _pool(jobs: int | None, scheduler: str | None) -> "Pool":
    from tokspec.campaign.dask_pool import DaskPool
    from tokspec.runner.pool import LocalPool, cores

    return DaskPool(scheduler) if scheduler else LocalPool(jobs or cores())


def _run(plan: "CampaignPlan", folder: Path, jobs: int | None, scheduler: str | None) -> "Result":
    from tokspec.campaign import store
    from tokspec.campaign.driver import Driver, Listener
    from tokspec.reports import wording
    from tokspec.reports.records import Finding

    class Log(Listener):
        """Shows a campaign's progress and news on standard error."""

        def found(self, finding: Finding) -> None:
            if finding.severity == "fault":
                common.warn(
                    f"stored {finding.id}: {wording.who(finding)}: {wording.title(finding)}"
                )

        def progress(self, cases: int, seconds: float) -> None:
            update(f"{cases:,} inputs", seconds, plan.seconds)

        def warn(self, sentence: str) -> None:
            common.warn(sentence)

    with (
        common.interruptible(),
        store.writing(folder) as opened,
        closing(_pool(jobs, scheduler)) as pool,
        common.progress_bar() as update,
    ):
        return Driver(opened, pool, plan, Log()).run()


def report(
    place: Annotated[
        Path, typer.Argument(metavar="RESULT_OR_STORE", help="A --json file, or a --store folder.")
    ],
    baseline: Baseline = None,
    settings: common.SettingsFile = None,
    no_settings: common.NoSettings = False,
    json: common.Json = None,
    html: common.Html = None,
    junit: common.Junit = None,
    markdown: common.Markdown = None,
    verbose: common.Verbose = False,
) -> None:
    """Show a result again, or all that a store holds, in any view. Nothing is run.

    The exit status is that of the result.
    """
    from tokspec.findings import baseline as baselines

    views = common.views(json, html, junit, markdown)
    read = [*stored.files_of(place), baseline, settings]
    with common.reporting("report", views, files=read) as reports:
        # A result file has had its baseline applied. A store holds faults as they are.
        if baseline is None and stored.is_store(place):
            file = common.read_settings(settings, no_settings)
            baseline = file.baseline
            reports.add({}, file.inputs())
        reports.begin()
        result = stored.read(place)
        if baseline:
            result = baselines.read(baseline).apply(result)
        if stored.is_store(place) and place.is_dir():
            reports.keep_in(place)
        common.finish(result, reports, verbose=verbose)


def merge(
    stores: Annotated[list[Path], typer.Argument(metavar="STORE", help="They are only read.")],
    store: Annotated[Path, typer.Option(metavar="DIR", help="The store to add them to, or make.")],
) -> None:
    """Merge campaign stores, such as those of one night's shards. Merging twice does no harm."""
    from tokspec.campaign import merging
    from tokspec.reports.visible import inert
    from tokspec.spec.plurals import counted

    runs = merging.merge(stores, store)
    typer.echo(f"{inert(str(store))} now holds {counted(runs, 'run')}.")


COMMANDS = [fuzz, report, merge]
