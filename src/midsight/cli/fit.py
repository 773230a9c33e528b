"""`midsight fit`"""

import argparse

from midsight.cli import options
from midsight.cli.terminal import progress, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default="generated questions")
    add = parser.add_argument
    add("--out", default="profile.json", metavar="FILE", help="the profile (default profile.json)")
    add("--questions", type=options.positive, metavar="N", help="how many (default 100 or more)")
    add("--documents", type=options.positive, metavar="K", help="per question (default: its own)")
    add("--fixes", type=options.names, help="to choose from (default weigh,reorder,steer)")
    add("--recall", type=float, metavar="R", help="drop documents, keeping all gold on this share")
    add("--no-cross-encoder", dest="cross_encoder", action="store_false", help="leave it out")
    add("--runs", metavar="DIR", help="keeps the work, for resuming (default: midsight-runs/)")
    add("--workers", type=options.positive, metavar="N", help="processes, a model in each")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster to run on")
    options.add_model(parser, endpoint=False)


def run(arguments: argparse.Namespace) -> int:
    from midsight.studies import stats
    from midsight.workflows.fit import fit

    given = options.given(arguments, fit)
    reader = options.open_reader(arguments)
    with progress("questions") as update:
        profile = fit(reader, arguments.data, progress=update, **given)
    evidence, lines = profile.evidence, []
    if evidence["fitted_on"] and profile.probe:
        lines.append(
            f"Fitted head weights on {evidence['fitted_on']} questions. They read "
            f"{len(profile.probe.heads)} heads in the first {profile.probe.depth} layers."
        )
    lines += [f"Left out {count}: {reason}" for reason, count in evidence["left_out"].items()]
    for scorer, recall in evidence.get("recall_at_1", {}).items():
        lines.append(f"Held-out Recall@1 of {scorer}: {stats.percent(recall)}")
    if promise := evidence.get("promise"):
        lines.append(
            f"Set on {promise['questions']} questions that nothing was fitted on, the fix is "
            f"expected to keep all the gold on {100 * promise['recall']:g}% of new ones like them. "
            f"It kept {stats.percent(promise['text_kept'])} of their text."
        )
    else:
        lines.append(f"{evidence.get('verdict', 'Too few questions to choose a fix')}.")
    if evidence.get("choice"):
        lines.append(evidence["choice"]["reason"])
    lines.append(
        f"Wrote {arguments.out}, with the fix {profile.fix}. Use it with --profile, or "
        "midsight.load(..., profile=)."
    )
    show("\n".join(lines))
    return 0
