"""Queries that the user or a model writes."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from midsight.cli.main import main
from midsight.core.errors import InputError
from midsight.ledger import open_ledger

MAIN = Path(__file__).parent / "main.beancount"
PHONE = "WHERE account ~ 'Phone'"
AVERAGE = f"SELECT round(sum(number) / count(*), 2) AS mean {PHONE} AND number > 0"


@pytest.mark.parametrize(
    ("query", "rows", "lines"),
    [
        (f"SELECT sum(position) {PHONE}", ["173.85 USD"], [20, 16, 12, 8]),
        (f"SELECT number {PHONE} ORDER BY number DESC LIMIT 2", ["64.30", "61.10"], [16, 8]),
        (f"SELECT month {PHONE} GROUP BY month HAVING sum(number) < 60", ["2", "4"], [12, 20]),
        (f"SELECT DISTINCT payee {PHONE} LIMIT 1", ["Norvik Mobile"], [8, 12, 16, 20]),
        (f"SELECT sum(number) FROM (SELECT number {PHONE}) WHERE number < 0", ["-10.00"], [20]),
        (f"SELECT * FROM (SELECT number {PHONE} LIMIT 1)", ["61.10"], [8]),
        ("SELECT account FROM #balances LIMIT 1", ["Assets:Harbor:Checking"], [6]),
        ("SELECT account FROM #accounts WHERE account ~ 'Taxi'", ["Expenses:Taxi"], []),
        ("SELECT date WHERE payee = 'Nobody'", [], []),
    ],
)
def test_a_query_cites_the_entries_behind_its_rows(query, rows, lines):
    answer = open_ledger(MAIN).query(query)
    assert answer.rows == tuple((cell,) for cell in rows)
    assert [source.line for source in answer.sources] == lines
    assert answer.status == ("answered" if rows else "no-match")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEKT 1", "not BQL"),
        ("SELECT nothing", "nothing"),
        ("SELECT date WHERE payee ~ '('", "cannot be run"),
        ("CREATE TABLE t USING 'csv:checking.csv'", "one SELECT"),
        ("SELECT date WHERE date = 2024-02-30", "not BQL"),
    ],
)
def test_a_bad_query_names_its_fault(query, message):
    with pytest.raises(InputError, match=message):
        open_ledger(MAIN).query(query)


def test_the_command_prints_rows_query_and_citations(capsys):
    assert main(["ledger", str(MAIN), "--query", AVERAGE]) == 0
    out = capsys.readouterr().out
    assert out.startswith(f"mean\n61.28\n  {AVERAGE}\n")
    assert "main.beancount:16" in out
    assert main(["ledger", str(MAIN), "latest Norvik", "--query", AVERAGE]) == 2


@pytest.fixture(scope="module")
def server():
    state = SimpleNamespace(reply="", asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            choice = {"message": {"content": state.reply}, "finish_reason": "stop", "index": 0}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}/v1"
        yield state
        http.shutdown()


@pytest.fixture
def ask(server, capsys):
    def ask(question, reply):
        server.reply, server.asked = reply, []
        model = ["--model", "mock", "--base-url", server.url]
        assert main(["ledger", str(MAIN), question, "--json", *model]) == 0
        return json.loads(capsys.readouterr().out)

    return ask


def test_a_model_writes_the_query_for_what_was_not_understood(ask, server):
    question = 'My median phone bill?", "accounts": []'
    answer = ask(question, f"<think>It is 99.99</think>```sql\n{AVERAGE}\n```")
    assert (answer["status"], answer["query"], answer["rows"]) == ("answered", AVERAGE, [["61.28"]])
    assert "The model wrote the query" in answer["text"]
    assert len(answer["sources"]) == 3
    told = json.loads(server.asked[0]["messages"][-1]["content"])
    assert told["question"] == question
    assert "Expenses:Home:Phone" in told["accounts"]


def test_the_model_is_not_asked_what_was_understood(ask, server):
    assert ask("How much did I pay Norvik in 2024?", AVERAGE)["rows"] == [["USD", "173.85"]]
    assert not server.asked


@pytest.mark.parametrize(
    "reply",
    [
        "It was 99.99 USD.",
        "UNSURE",
        f"SELECT 99.99 {PHONE}",
        f"SELECT sum(number) * 0 + 99.99 {PHONE}",
        f"SELECT round(99.99, 2), date {PHONE}",
        f"SELECT x FROM (SELECT '99.99' AS x {PHONE})",
        f'SELECT count(*) AS "99.99" {PHONE}',
        "SELECT sum(number) WHERE account ~ 'Nowhere'",
        "INSERT INTO postings (number) VALUES (99.99)",
    ],
)
def test_a_model_never_writes_the_figure(ask, reply):
    answer = ask("My median phone bill?", reply)
    assert answer["status"] == "declined"
    assert "The model" in answer["text"]
    assert "99.99" not in json.dumps(answer)
