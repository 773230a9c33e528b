"""What an audit advises: the fix to use, the profile that holds it, and the warnings."""

from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.profile import Profile
from midsight.fixes.base import PLAIN
from midsight.fixes.registry import as_fix
from midsight.studies import stats
from midsight.studies.audit import facts
from midsight.studies.audit.choice import KEEPS_EVIDENCE, choose_fix
from midsight.studies.audit.results import AuditStore, Chosen, GradedStore, Notes, Summary
from midsight.studies.audit.tables import APART, Tables
from midsight.studies.results import Estimate

PROFILE = "profile.json"
_OFTEN = 0.1


def choose(store: AuditStore, tables: Tables, summary: Summary) -> Chosen:
    """The `Choice`, with the fixes that were `barred` from it and why."""
    notes, fixes = store.header["notes"], summary["fixes"]
    base = Profile.from_json(notes["profile"])
    names = {base.fix, str(as_fix(base.fix, base.scorer))}
    given = next((f for f, row in fixes.items() if {f, row["method"]} & names), base.fix)
    barred = {
        fix: why
        for fix, row in fixes.items()
        if row["drops"] and fix != given and (why := _doubt(row["kept_gold"], notes))
    }
    choice = choose_fix(
        {fix: tables.scores[tables.documents, fix] for fix in fixes},
        {fix: row["seconds"] for fix, row in fixes.items() if row["seconds"] is not None},
        store.header["settings"]["seed"],
        given,
        barred,
    )
    method = fixes[choice["fix"]]["method"] if choice["fix"] in fixes else base.fix
    return {**choice, "method": base.fix if method in names else method, "barred": barred}


def _doubt(kept: Estimate, notes: Notes) -> str | None:
    """Why a fix that drops documents is not known to keep the evidence."""
    if not notes.get("own_labels"):
        return "only your own questions with gold labels can show that the evidence is kept"
    if not stats.Interval.of(kept).low >= KEEPS_EVIDENCE:
        return (
            f"all the gold is kept on {stats.percent(kept)} of the questions, which does not show "
            f"{KEEPS_EVIDENCE:.0%} or more"
        )
    return None


def keep_profile(store: GradedStore, renew: bool, **changes: Any) -> None:
    """Write the profile that the run started from, with `changes`.

    One that is there may have been edited or deployed, so only the run's command may `renew` it.
    """
    if renew or not (store.folder / PROFILE).exists():
        base = Profile.from_json(store.header["notes"]["profile"])
        if base.fingerprint is None:  # an endpoint's head weights are those of the scoring model
            base = replace(base, probe=None, fusions=[], slot_bias=[])
        replace(base, **changes).save(store.folder / PROFILE)


def warnings(store: AuditStore, tables: Tables, summary: Summary) -> list[str]:
    found = [*_on_replies(tables, summary), *_on_questions(store, tables, summary)]
    return found + (_on_choice(store, summary, summary["choice"]) if summary["choice"] else [])


def stale_profile(store: GradedStore, *methods: str | None) -> list[str]:
    """A warning if the run's profile names none of `methods`."""
    try:
        written = Profile.load(store.folder / PROFILE).fix
    except InputError as error:
        return [str(error)]
    text = f"{PROFILE} was left as it is, and names {written}. The run's command writes it anew."
    return [text] * (written not in methods)


def _on_replies(tables: Tables, summary: Summary) -> list[str]:
    found, check, plain = [], summary["truncation"], tables.replies[PLAIN]
    if check and check["truncated"] is None and summary["cause"] != "truncation-unchecked":
        found.append(check["message"])
    if tables.failures:
        found.append(tables.failure_note())
    if (lost := sum((cut == 1).sum() for cut in tables.cut.values())) > _OFTEN * plain["all"]:
        found.append(
            f"{min(1, lost / plain['all']):.0%} of the plain replies reached the token limit "
            "without a right answer. If they were on their way to one, raise --max-new-tokens."
        )
    elif plain["given room"] > _OFTEN * plain["all"]:
        found.append(
            f"{plain['given room'] / plain['all']:.0%} of the plain replies passed the token limit "
            "and were given more room, which costs a server a second call. Raise --max-new-tokens."
        )
    if summary["unsure"]["count"] and summary["cause"] != "unsure":
        what = "questions' replies" if tables.measure == "changes" else "plain replies"
        found.append(
            f"{summary['unsure']['count']:,} of the {what} could not be graded. The intervals "
            "allow for any grade; --judge-model settles those that were not cut."
        )
    return found


def _on_questions(store: AuditStore, tables: Tables, summary: Summary) -> list[str]:
    found, kinds = [], summary["by_kind"].items()
    if apart := [kind for kind, row in kinds if kind in APART and not row["in_verdict"]]:
        found.append(
            f"Questions of kind {' and '.join(apart)} are reported apart from the verdict."
        )
    if alike := (tables.alike & tables.counted).sum():
        found.append(
            f"{alike:,} questions have so many gold documents that two slots share a prompt, and "
            "cannot differ. Raise --documents, or lower --slots."
        )
    if (earlier := store.kept(facts.EXTENDED_FROM)) and not tables.until_sure:
        found.append(
            f"This run was extended from {earlier:,} questions. Each further look adds to the "
            "chance of a false alarm, which --until-sure allows for."
        )
    if (
        store.kept(facts.GRADES)
        and store.numbers()
        and "match" not in (store.data(0) or {"match": 0})
    ):
        found.append(
            "This run does not hold its questions' own `match`, so the metric graded them all. If "
            "they have one, as TAT-QA's and a ledger's do, repeat the audit's command."
        )
    return found


def _on_choice(store: AuditStore, summary: Summary, choice: Chosen) -> list[str]:
    found = []
    for why in dict.fromkeys(choice["barred"].values()):
        fixes = ", ".join(fix for fix, own in choice["barred"].items() if own == why)
        found.append(f"Not open to choice, for dropping documents: {fixes}. Here {why}.")
    fix, row = choice["fix"], summary["fixes"].get(choice["fix"])
    if row and fix != PLAIN:
        parts: dict[str, Estimate | None]
        parts = {f"at slot {slot}": gain for slot, gain in row["difference_by_slot"].items()}
        parts |= {f"on {k}": r["fixes"][fix]["difference"] for k, r in summary["by_kind"].items()}
        found += [
            f"{fix} harms {where}: {stats.points(gain)} points."
            for where, gain in parts.items()
            if gain and stats.Interval.of(gain).high < 0
        ]
        if (share := row["kept_gold"]["value"]) is not None and share < KEEPS_EVIDENCE:
            kept = stats.percent(row["kept_gold"])
            found.append(f"{fix} keeps all the gold on only {kept} of the questions.")
    return found + stale_profile(store, choice["method"], row["method"] if row else None)
