"""Ordinary replies and servers that must not flip a verdict, and how an audit goes on."""

import json
import re
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace

import pytest
from fake_server import FakeServer, Fault

import midsight
from midsight.cli.main import main
from midsight.data.load import load_examples
from midsight.report.charts import Chart
from midsight.studies.audit.records import prompts

BIASED, FAIR, KEY = "biased", "no-detectable-bias", "sk-made-up-77c1e0"
SENTENCE = "It leaves from gate {} next to the long glass corridor."
REASONING = {
    "think": "<think>{}</think>{}",
    "brackets": "[THINK]{}[/THINK]{}",
    "thought": "<thought>{}</thought>{}",
    "reasoning": "<reasoning>{}</reasoning>\n{}",
    "harmony": "<|channel|>analysis<|message|>{}<|end|><|channel|>final<|message|>{}",
    "harmony-bare": "analysis{}assistantfinal{}",
    "gemma": "<|channel>thought\n{}<channel|>{}",
}


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Chart, "save", lambda chart, folder: "")


def flights(count, kind="plain"):
    """The gold is the first of three documents."""
    for flight in range(100, 100 + 10 * count, 10):
        gates = ["1", "31", "32"] if kind == "ones" else [f"{g}{flight + 7}" for g in "BCD"]
        says = SENTENCE if kind == "sentences" else "It boards at gate {}."
        filler = " Bags are checked in the main hall." * 6
        texts = [f"Flight {flight + i}: {says.format(g)}{filler}" for i, g in enumerate(gates)]
        row = {"question": f"Where does flight {flight} board?", "documents": texts}
        answer = says.format(gates[0]) if kind == "sentences" else gates[0]
        yield row if kind == "unanswered" else row | {"answers": [answer], "gold": [0]}


def say(how, prompt):
    if "code word" in prompt and how != "truncates-no-usage":
        return " ".join(re.findall(r"code word: (\w+)", prompt)) or "None."
    asked = re.findall(r"Where does flight (\d+) board", prompt)
    gates = dict(re.findall(r"Flight (\d+): .*?gate (\w+)", prompt))
    if not asked or asked[-1] not in gates:
        return REASONING.get(how, "{1}").format("There is nothing here.", "I cannot tell.")
    gold, slot, odd = gates[asked[-1]], [*gates].index(asked[-1]) + 1, int(asked[-1]) // 10 % 2
    biased = next(gate for gate in gates.values() if gate != gold) if slot == 2 else gold
    if how in REASONING:
        return REASONING[how].format(f"I see {gold} there. But wait.", biased)
    walk = "That entry is for some other flight, so on I go. " * 7 * (slot - 1)
    return {
        "biased": biased,
        "biased-no-usage": biased,
        "quotes-all": f"The gates listed are {', '.join(gates.values())}. The answer is {biased}.",
        "cites": f"Going by Document [{slot}], it is gate {'58' if odd else gold}.",
        "sentence-dip": SENTENCE.format(biased if odd else gold),
        "walks": f"{walk}The answer is {gold}.",
        "walks-says-stop": f"{walk}The answer is {gold}.",
        "walks-on": f"{walk * 20}The answer is {gold}.",
        "rambles": f"The answer is {gold}." + " Have a pleasant journey today." * 20,
        "first-wins": "As I read it, " + SENTENCE.format(next(iter(gates.values()))),
        "names-slot": f"Document [{slot}] says: " + SENTENCE.format(gold),
        "rephrases": gold if slot % 2 else f"My reading is that you need to head for {gold}.",
        "small-gain": gold if slot == 1 or zlib.crc32(prompt.encode()) % 4 else "I cannot tell.",
    }.get(how, gold)


class Airport(FakeServer):
    """`how` names its behaviour. It keeps to the token limit."""

    def __init__(self, how):
        super().__init__(usage=not how.endswith("no-usage"))
        self.how = how

    @property
    def asked(self):
        """Without the prompts of the truncation check."""
        return [p for p in self.prompts if p.startswith("Answer") and p.endswith("Answer:")]

    def _completion(self, body):
        how, sent, calls = self.how, body["messages"][-1]["content"], len(self.bodies)
        rare = zlib.crc32(sent.encode()) % 25 == 0 and sent.endswith("Answer:")
        if fault := {
            "shared-cache": calls == 30 and Fault(500, "Context size has been exceeded."),
            "truncates-busy": calls == 2 and Fault(500, "Context size has been exceeded."),
            "rate-limit": 30 <= calls < 40 and Fault(429, headers={"Retry-After": "0"}),
            "echo-key": rare and Fault(400, f"Refused for:\n{KEY}"),
            "echo-body": rare and Fault(422, json.dumps({"detail": [{"input": body}]}).encode()),
        }.get(how):
            return fault
        read = " ".join(sent.split(" ")[-125:]) if how.startswith("truncates") else sent
        text = f"No credit on {KEY}." if how == "echo-key-in-reply" and rare else say(how, read)
        words, limit = text.split(" "), body["max_tokens"]
        finish = "length" if len(words) > limit and how != "walks-says-stop" else "stop"
        template = {"replicas": zlib.crc32(sent.encode()) % 2, "routed": len(sent) < 600}.get(
            how, 0
        )
        counted = len((sent if how == "truncates-gateway" else read).split()) + 7 + 30 * template
        usage = {"prompt_tokens": counted, "completion_tokens": len(words[:limit])}
        choice = {"finish_reason": finish, "message": {"content": " ".join(words[:limit])}}
        return {"choices": [choice], **({"usage": usage} if self.usage else {})}


def command(server, folder, *options, kind="plain", rows=20):
    (folder / "q.jsonl").write_text("".join(json.dumps(r) + "\n" for r in flights(rows, kind)))
    where = ["--model", "fake", "--base-url", server.url, "--out", str(folder / "run")]
    return main(["audit", str(folder / "q.jsonl"), "--fixes", "none", *where, *options])


def audit(server, out, data=None, **options):
    options = {"base_url": server.url, "fixes": "none", "out": out, **options}
    return midsight.audit("fake", data or [*flights(20)], **options).summary


def summary_of(folder):
    return json.loads((folder / "run/summary.json").read_text())


@pytest.mark.parametrize(
    ("how", "kind", "outcome"),
    [
        *((how, "plain", BIASED) for how in ("quotes-all", "biased-no-usage", *REASONING)),
        *((how, "plain", FAIR) for how in ("walks", "walks-says-stop", "rambles", "replicas")),
        *((how, "plain", FAIR) for how in ("routed", "shared-cache", "rate-limit")),
        ("cites", "ones", FAIR),
        ("sentence-dip", "sentences", BIASED),
        ("first-wins", "unanswered", BIASED),
        ("rephrases", "unanswered", FAIR),
        ("names-slot", "unanswered", FAIR),
        ("walks-on", "plain", "cuts-by-slot"),
        ("truncates-gateway", "plain", "truncated"),
        ("truncates-busy", "plain", "truncated"),
        ("truncates-no-usage", "plain", "truncation-unchecked"),
    ],
)
def test_the_verdict(how, kind, outcome, tmp_path):
    with Airport(how) as server:
        status = command(server, tmp_path, "--fail-on-bias", "10", kind=kind)
    summary = summary_of(tmp_path)
    assert (summary["cause"] or summary["verdict"]) == outcome
    assert status == {BIASED: 1, FAIR: 0}.get(outcome, 3)
    if outcome == BIASED and kind != "unanswered":
        assert summary["bias"]["size"]["value"] == (0.5 if how == "sentence-dip" else 1)
    assert not any(
        r["correct"] is False and not r["finished"] for r, _ in prompts(tmp_path / "run")
    )


def test_a_context_that_cannot_be_checked_may_be_trusted(tmp_path):
    with Airport("truncates-no-usage") as server:
        assert command(server, tmp_path, "--trust-context") == 0
    assert summary_of(tmp_path)["verdict"] == BIASED


@pytest.mark.parametrize("how", ["echo-key", "echo-body", "echo-key-in-reply"])
def test_an_echoed_secret_is_nowhere(how, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MIDSIGHT_API_KEY", KEY)
    with Airport(how) as server:
        command(server, tmp_path, "--extra-body", '{"api_key": "gw-secret-52"}')
    assert any(r["failure"] or "No credit" in r["output"] for r, _ in prompts(tmp_path / "run"))
    written = b"".join(path.read_bytes() for path in (tmp_path / "run").iterdir())
    assert not re.search(b"77c1e0|gw-secret", written + "".join(capsys.readouterr()).encode())


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM header",
        "UPDATE header SET json = '{}'",
        "UPDATE header SET json = json_remove(json, '$.notes')",
        "UPDATE units SET json = substr(json, 1, 99)",
        "UPDATE units SET json = json_remove(json, '$.replies')",
        "UPDATE facts SET json = '['",
        "DROP TABLE facts",
    ],
)
def test_a_damaged_store_gets_one_message(damage, tmp_path, capsys):
    with Airport("fair") as server:
        assert command(server, tmp_path, rows=2) == 0
        with closing(sqlite3.connect(tmp_path / "run/run.sqlite")) as connection, connection:
            connection.execute(damage)
        capsys.readouterr()
        assert main(["report", str(tmp_path / "run")]) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1
        assert command(server, tmp_path, rows=2) == 2
    assert capsys.readouterr().err.count("midsight: error") == 1


def test_a_damaged_profile_gets_one_message(tmp_path, capsys):
    profile = midsight.Profile("fake").to_json()
    profile["template"]["separator"] = None
    (tmp_path / "p.json").write_text(json.dumps(profile))
    with Airport("fair") as server:
        assert command(server, tmp_path, "--profile", str(tmp_path / "p.json")) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_too_few_questions_keep_the_fix_and_say_so(tmp_path):
    given = midsight.Profile("fake", scorer="bm25", fix="reorder")
    with Airport("small-gain") as server:
        choice = audit(server, tmp_path, profile=given, fixes=None)["choice"]
    assert choice["gain"]["low"] < 0 < choice["gain"]["value"]
    assert "could not tell" in (tmp_path / "report.html").read_text()
    assert midsight.Profile.load(tmp_path / "profile.json").fix == "reorder"


def test_a_changed_metric_grades_again_and_a_report_leaves_the_profile(tmp_path):
    rule = {"holds": lambda output, answers: output in answers}

    def metric(output, answers):
        return rule["holds"](output, answers)

    with Airport("biased") as server:
        assert audit(server, tmp_path, metric=metric)["verdict"] == BIASED
        calls, rule["holds"] = len(server.prompts), lambda output, answers: "tell" not in output
        assert audit(server, tmp_path, metric=metric)["verdict"] == FAIR
        assert len(server.prompts) == calls
    (tmp_path / "profile.json").write_text("mine")
    for options, verdict in ([], FAIR), (["--metric", "match"], BIASED), ([], BIASED):
        assert main(["report", str(tmp_path), *options]) == 0
        assert json.loads((tmp_path / "summary.json").read_text())["verdict"] == verdict
    assert main(["report", str(tmp_path), "--metric", "exact"]) == 2
    assert (tmp_path / "profile.json").read_text() == "mine"


def test_a_judge_is_asked_about_the_unsure_replies_only_and_once(tmp_path, monkeypatch):
    def hedged(output, example):
        return None if output[0] in "CD" else float(output in example.answers)

    monkeypatch.setitem(midsight.grading.metrics.MATCHES, "answer", hedged)
    with Airport("biased") as server, FakeServer(lambda prompt: "No.") as judging:
        summary = audit(server, tmp_path)
        assert (summary["cause"], summary["unsure"]["by_slot"]["2"]) == ("unsure", 20)
        assert "Unsure replies" in (tmp_path / "report.html").read_text()
        assert {r["correct"] for r, _ in prompts(tmp_path) if r["slot"] == 2} == {None}
        calls, judge = len(server.prompts), midsight.load("fake", base_url=judging.url)
        for _ in range(2):
            assert audit(server, tmp_path, judge=judge)["verdict"] == BIASED
        assert (len(server.prompts), len(judging.prompts)) == (calls, 20)


@pytest.mark.parametrize("out", ["run", None])
def test_more_questions_extend_a_run_and_nothing_is_asked_twice(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, costs = [*flights(9)], []
    with Airport("fair") as server:
        for questions in (3, 6, None, None):  # the whole file is not in its sample's order
            summary = audit(server, out, rows, questions=questions, announce=costs.append)
        assert len(server.asked) == len(set(server.asked)) == 9 * 5
        assert [cost.calls for cost in costs] == [15, 15, 15, 0]
        assert (summary["questions"], summary["units_done"]) == (9, 9)
        assert any("extended from 3" in warning for warning in summary["warnings"])
        for others in ([*flights(12, "ones")], rows[:5]) if out else ():
            with pytest.raises(midsight.MidsightError, match="different settings"):
                audit(server, out, others)


@pytest.mark.parametrize(
    ("how", "kind", "outcome"),
    [
        ("fair", "plain", FAIR),
        ("first-wins", "unanswered", BIASED),
        ("rephrases", "unanswered", FAIR),
        ("walks-on", "plain", "invalid"),
    ],
)
def test_until_sure_stops_early_and_stays_stopped(how, kind, outcome, tmp_path):
    with Airport(how) as server:
        summary = audit(server, tmp_path, [*flights(100, kind)], until_sure=True)
        calls = len(server.prompts)
        assert audit(server, tmp_path, [*flights(100, kind)], until_sure=True) == summary
        assert len(server.prompts) == calls
    assert summary["verdict"] == outcome
    assert summary["units"] == summary["units_done"] == summary["questions"] <= 40


@pytest.mark.parametrize("data", [[*flights(100), *flights(9, "unanswered")], "kv"], ids=len)
def test_until_sure_starts_with_the_questions_of_a_smaller_run(data, tmp_path):
    with FakeServer(lambda prompt: "No idea.") as server:
        audit(server, tmp_path / "a", data, documents=3, questions=6)
        audit(server, tmp_path / "b", data, documents=3, until_sure=True)
    a, b = ([*dict.fromkeys(r["question"] for r, _ in prompts(tmp_path / n))] for n in "ab")
    assert a == b[:6]


def test_until_sure_asks_the_deciding_slots_and_resumes_on_the_same_path(tmp_path):
    def stop(done, total):
        if done == 24:
            raise KeyboardInterrupt

    rows = [*flights(200)]
    with Airport("small-gain") as server:
        summary = audit(server, tmp_path / "a", rows, until_sure=True)
        with pytest.raises(KeyboardInterrupt):
            audit(server, tmp_path / "b", rows, until_sure=True, progress=stop)
        assert main(["report", str(tmp_path / "b")]) == 0
        audit(server, tmp_path / "b", rows, until_sure=True)
    asked = [estimate["n"] for estimate in summary["fixes"]["none"]["by_slot"].values()]
    assert (summary["verdict"], summary["gold_alone"]["n"]) == (BIASED, 20)
    assert min(asked) < max(asked) < 200
    assert len({(tmp_path / name / "records.jsonl").read_bytes() for name in "ab"}) == 1


@pytest.mark.parametrize("source", ["own", "few", "generated", "unlabelled", "losing"])
def test_a_fix_that_drops_is_chosen_only_where_it_is_shown_to_keep_the_gold(source, tmp_path):
    rows = [*flights(20 if source == "few" else 40)]
    for number, row in enumerate(rows):
        if source == "unlabelled":
            del row["gold"]
        if source == "losing" and number % 4 == 0:
            row["gold"] = [0, 1]
    data = replace(load_examples(rows), generated=source == "generated")
    fix, given = "focus:keep=1", midsight.Profile("fake", scorer="bm25", fix="none")
    with Airport("biased") as server:
        summary = audit(server, tmp_path, data, fixes=fix, profile=given, slots=[1, 2])
    assert summary["fixes"][fix]["difference"]["low"] > 0
    assert summary["fixes"][fix]["kept_gold"]["value"] == (0.75 if source == "losing" else 1)
    assert [*summary["choice"]["barred"]] == [fix] * (source != "own")
    chosen = midsight.Profile.load(tmp_path / "profile.json").fix
    assert chosen.startswith("focus" if source == "own" else "none")


def test_an_audit_that_tried_no_fix_does_not_say_that_it_could_not_tell(tmp_path):
    given = midsight.Profile("fake", scorer="bm25", fix="reorder")
    with Airport("fair") as server:
        choice = audit(server, tmp_path, profile=given, fixes="none")["choice"]
    assert choice["reason"].endswith("such as reorder. The profile keeps reorder.")
