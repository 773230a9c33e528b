"""What a tuning run advises, in words and as a profile."""

import math
from dataclasses import dataclass
from typing import Literal

from midsight.fixes.base import PLAIN
from midsight.fixes.first import First
from midsight.studies import stats
from midsight.studies.audit import facts
from midsight.studies.audit.bounds import share
from midsight.studies.audit.verdict import INVALID, LEAST_ALONE, MIN_QUESTIONS, TOO_FEW
from midsight.studies.tune.race import Decision, Finalists, decide
from midsight.studies.tune.results import TRUST_QUESTIONS, Advice, TuneStore
from midsight.studies.tune.tables import CHOOSING, HELD_OUT, Tables

CONFIRMED, NOT_OWN, UNSURE = "confirmed", "not-own-questions", "unsure"

_ORIGINS = {
    "model-labelled": "A model wrote these questions, each from one document and in its words",
    "generated": "A rule made these questions",
    "public": "These questions are a public set's",
}


def in_words(documents: int, fix: str, article: Literal["", "the first "] = "") -> str:
    """`the first 3 documents with reorder`"""
    count = "document" if documents == 1 and article else f"{documents:,} document"
    how = f"with {fix}" if fix != PLAIN else "with no fix"
    return f"{article}{count}{'s' * (documents > 1)} {how}"


def doubt_of(store: TuneStore) -> str | None:
    """Why these questions cannot show that a document may be dropped."""
    origin = _ORIGINS.get(store.header["notes"]["origin"])
    return origin and f"{origin}, so they do not show how many documents your users' need."


@dataclass(frozen=True)
class Adviser:
    store: TuneStore
    tables: Tables
    final: Finalists
    margin: float

    def advice(self) -> Advice:
        if spoilt := self._spoilt():
            return self._advice(self.tables.given, INVALID, f"No advice: {spoilt[0]}", spoilt[1])
        answered = int(self.tables.seen.sum())
        if answered < MIN_QUESTIONS or not self.tables.seen[HELD_OUT].any():
            reason = (
                f"Advice needs at least {MIN_QUESTIONS} questions, half of them held out, and this "
                f"run has {answered:,}, with {self.tables.seen[HELD_OUT].sum():,} held out."
            )
            return self._kept(TOO_FEW, "Too few questions to tell", reason)
        decision = decide(self.tables.trials[HELD_OUT], self.final, self.margin)
        if not decision.confirmed:
            return self._undecided((self._promising(decision) or decision.undecided)[0])
        column, doubt = decision.column, doubt_of(self.store)
        if doubt and self._drops(column) and not self.store.kept(TRUST_QUESTIONS):
            reason = (
                f"{self._evidence(column)} {doubt} Tune on real questions, or add "
                "--trust-questions to take this setting anyway; nothing is asked again."
            )
            opening = f"These questions need only {self._name(column)}, but they are not your own"
            return self._kept(NOT_OWN, opening, reason, column)
        return self._confirmed(decision)

    def _confirmed(self, decision: Decision) -> Advice:
        column, final = decision.column, self.final
        reason = self._evidence(column)
        if column == final.fallback:
            reason += " No cheaper setting was as good, and no other is shown to be better."
        cheaper = next(iter(self._promising(decision)), None)
        if cheaper is not None:
            reason += f" More questions may show that {self._name(cheaper)} will do too."
        setting = self.tables.settings[column]
        whole = setting.documents == self.store.header["notes"]["longest"]
        words = f"all {in_words(*setting)}" if whole else in_words(*setting, "the first ")
        return self._advice(column, CONFIRMED, f"Send {words}", reason, cheaper)

    def _promising(self, decision: Decision) -> list[int]:
        """The undecided that came within the margin of the best on the held-out questions."""
        held_out, best = self.tables.trials[HELD_OUT], self.final.references[0]
        return [c for c in decision.undecided if 100 * held_out.lead(c, best).value > -self.margin]

    def _undecided(self, column: int) -> Advice:
        held_out, name = self.tables.trials[HELD_OUT], self._name(column)
        reason = f"{self._evidence(column)} A loss of {self.margin:g} points is not ruled out."
        likely = held_out.scores.likely
        others = [other for other in self.final.references if other != column]
        graded = [stats.difference(likely[:, column], likely[:, other]) for other in others]
        if all(100 * lead.low > -self.margin for lead in graded):
            reason += (
                " That rests on replies that could not be graded. Name a model to grade them with "
                "--judge-model, and repeat the command."
            )
            return self._kept(UNSURE, "Unsure replies hide the answer", reason, column)
        # Twice the questions that would narrow the interval to the margin give it 80% power.
        half = max((50 * (lead.high - lead.low) for lead in graded if lead.n), default=0)
        needed = self.tables.seen.sum() * max(1.5, 2 * (half / self.margin) ** 2)
        needed = 10 * math.ceil(needed / 10)
        reason += f" About {needed:,} questions could tell; more of them extend this run."
        found = self._kept(TOO_FEW, f"Too few questions to tell if {name} will do", reason, column)
        return {**found, "questions_needed": needed}

    def _spoilt(self) -> tuple[str, str] | None:
        check, choosing = self.store.kept(facts.TRUNCATION), self.tables.trials[CHOOSING]
        if check and check["truncated"]:
            return "the server cuts prompts short", check["message"]
        best = self.final.references[0]
        if stats.proportion(self.tables.trials.failed[:, best]).value > 0.5:
            cure = "Mend the cause and repeat the command, which retries only the failed calls."
            return "too many calls failed", cure
        if stats.proportion(choosing.scores.high[:, best]).value < LEAST_ALONE:
            accuracy = stats.percent(share(choosing.scores[:, best]))
            return "the model fails under every setting", (
                f"The best is right {accuracy} of the time. Read records.jsonl, then check the "
                "answers, --metric, --template and --max-new-tokens, or use a stronger model."
            )
        return None

    def _evidence(self, column: int) -> str:
        held_out = self.tables.trials[HELD_OUT]
        accuracy = share(held_out.scores[:, column])
        text = (
            f"On {accuracy.n:,} held-out questions, accuracy is {stats.percent(accuracy)} "
            f"for {self._name(column)}"
        )
        leads = [
            f"{stats.points(held_out.lead(column, other))} points against "
            + self._name(other)
            + ", the best on the other questions" * (other != self.final.fallback)
            for other in self.final.references
            if other != column
        ]
        return f"{text}: {', and '.join(leads)}." if leads else f"{text}."

    def _kept(self, status: str, opening: str, reason: str, candidate: int | None = None) -> Advice:
        headline = f"{opening}: keep sending {self._name(self.final.fallback)}"
        return self._advice(self.final.fallback, status, headline, reason, candidate)

    def _advice(
        self, column: int, status: str, headline: str, reason: str, candidate: int | None = None
    ) -> Advice:
        documents, fix = self.tables.settings[column]
        steps = [self.store.header["settings"]["fixes"][fix]]
        # Nothing is known of more documents than were tried, so only the user's limit cuts those.
        cut = documents < self.tables.counts[-1] or self.store.header["notes"]["limited"]
        if (keep := documents if cut else self.tables.cap) and keep >= documents:
            steps = [str(First(keep=keep)), *(step for step in steps if step != PLAIN)]
        cheaper = None if candidate is None else self.tables.settings[candidate]
        return {
            **self.tables.settings[column].json(),
            "method": "+".join(steps),
            "status": status,
            "headline": headline,
            "reason": reason,
            "candidate": cheaper.json() if cheaper else None,
            "questions_needed": None,
        }

    def _drops(self, column: int) -> bool:
        (documents, fix), notes = self.tables.settings[column], self.store.header["notes"]
        fewer = documents < self.tables.settings[self.final.fallback].documents
        return fewer or (fix in notes["dropping"] and fix != notes["given"])

    def _name(self, column: int) -> str:
        return in_words(*self.tables.settings[column])
