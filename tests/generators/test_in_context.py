import json
import re
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

pytest.importorskip("openai")

from tableleak.cli.generate import generate as command
from tableleak.errors import InputError
from tableleak.generators import IncompleteError, chat, make_generator
from tableleak.schema import Reading

ROW = {"age": 40, "pay": 120.5, "job": "nurse"}


def reply(text, finish="stop"):
    return 200, {}, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


def refusal(status, code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, {"error": {"code": code, "message": "near 'nurse'"}}


def asked_for(request):
    return int(re.search(r"exactly (\d+)", request["messages"][1]["content"])[1])


@pytest.fixture
def server(monkeypatch):
    """Gives the answers in its `script`, and after those as many rows as it is asked for."""
    state = SimpleNamespace(script=[], requests=[], waits=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            state.requests.append(request | {"key": self.headers["authorization"]})
            good = reply(json.dumps({"rows": [ROW] * asked_for(request)}))
            answer = state.script.pop(0) if state.script else good
            if answer != "hang up":
                status, headers, body = answer or good
                self.send_response(status)
                for header in {"content-type": "application/json", **headers}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *args):
            pass

    monkeypatch.setattr(chat, "time", SimpleNamespace(sleep=state.waits.append, time=time.time))
    monkeypatch.delenv(chat.KEY_VARIABLE, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.endpoint = f"http://127.0.0.1:{http.server_port}/v1"
        yield state
        http.shutdown()


@pytest.fixture
def generate(server, people):
    def run(rows, *script, real=people, **options):
        server.script[:] = script
        generator = make_generator("in-context", endpoint=server.endpoint, model="m", **options)
        return generator.fit(real, seed=0).sample(rows, seed=0)

    return run


@pytest.mark.parametrize("options", [{}, {"model": "m"}, {"endpoint": "http://127.0.0.1/v1"}])
def test_there_is_no_default_endpoint_or_model(options):
    with pytest.raises(InputError, match="no default"):
        make_generator("in-context", **options)


@pytest.mark.parametrize("plain", [False, True])
def test_batches_of_32_with_statistics_show_real_rows_only_if_plain(
    generate, server, people, plain
):
    real = people.head(96)
    made = generate(100, real=real, plain=plain)
    assert made.to_dict("records") == [ROW] * 100 and made.dtypes.equals(real.dtypes)
    assert [asked_for(request) for request in server.requests] == [32, 32, 32, 4]
    prompts = "".join(request["messages"][1]["content"] for request in server.requests[:3])
    assert "standard deviation" in prompts
    lines = real.to_csv(index=False, header=False, float_format="%g").splitlines()
    shown = sum(f"\n{line}\n" in prompts for line in lines)
    assert shown == 96 if plain else shown < 5


def test_retry_after_is_honoured_as_seconds_and_as_a_date(generate, server):
    date = formatdate(time.time() + 300, usegmt=True)
    generate(1, refusal(429, retry_after="7"), refusal(503, retry_after=date), "hang up")
    assert server.waits == [7, pytest.approx(270, abs=30), 4]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([refusal(429, "insufficient_quota", retry_after="1")], "quota"),
        ([refusal(401)], chat.KEY_VARIABLE),
        ([refusal(404)], "model's name"),
        ([refusal(307, location="/elsewhere")], "status 307"),
        ([refusal(429, retry_after="86400")], "86,400 s"),
        ([refusal(400)] * 3, "too long"),
        ([refusal(500)] * 5, "tried 5 times"),
        ([reply("Sorry, no.")] * 5, "no JSON rows"),
        ([reply('{"rows": [{"age": 4', "length")] * 5, "cut off"),
        ([reply(json.dumps(ROW | {"age": "old"}))] * 5, "'age' was missing or had a value"),
    ],
)
def test_attempts_are_bounded_and_the_cause_is_named(generate, server, script, message):
    with pytest.raises(InputError, match=message) as caught:
        generate(3, *script)
    assert len(server.requests) == len(script)
    assert "nurse" not in str(caught.value)


def test_a_cut_off_reply_keeps_its_whole_rows_and_less_is_asked_for(generate, server):
    cut = json.dumps({"rows": [ROW | {"age": 21}] * 3})[:-9]
    assert generate(20, reply(cut, "length"))["age"].tolist() == [21] * 2 + [40] * 18
    assert [asked_for(request) for request in server.requests] == [20, 10, 8]


def test_malformed_replies_and_wrong_types_are_passed_over(generate):
    wrong = [{"job": "pirate"}, {"age": None}, {"age": 1e30}, {"pay": "NaN"}, {"pay": [1]}]
    rows = [*(ROW | each for each in wrong), {"age": 3}, ROW | {"age": "99"}]
    fenced = reply(f"Here you are:\n```json\n{json.dumps(rows)}\n```")
    made = generate(2, (200, {}, "<html>"), (200, {}, {"choices": []}), reply(None), fenced)
    assert made.to_dict("records") == [ROW | {"age": 99}, ROW]


def test_a_server_without_structured_output_is_asked_more_plainly(generate, server):
    generate(40, refusal(400))
    kinds = [request["response_format"]["type"] for request in server.requests]
    assert kinds == ["json_schema", "json_object", "json_object"]


def test_rows_that_were_paid_for_survive_a_failure(generate):
    with pytest.raises(IncompleteError, match="quota") as caught:
        generate(100, None, refusal(429, "insufficient_quota"))
    assert len(caught.value.table) == 30


def test_openais_key_is_not_sent_to_another_server(generate, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    generate(1)
    monkeypatch.setenv(chat.KEY_VARIABLE, "for-this-server")
    generate(1)
    assert [r["key"] for r in server.requests] == ["Bearer none", "Bearer for-this-server"]


def test_the_command_writes_those_rows_over_no_other_file(server, people, tmp_path):
    people.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "partial1-a.csv").write_text("earlier")
    server.script[:] = [None, refusal(402)]
    options = {"generator": "in-context", "endpoint": server.endpoint, "model": "m"}
    options |= {"reading": Reading(), "tolerance": None}
    with pytest.raises(InputError, match="quota"):
        command(train=tmp_path / "train.csv", out=tmp_path / "a.csv", **options)
    assert (tmp_path / "partial1-a.csv").read_text() == "earlier"
    assert len((tmp_path / "partial2-a.csv").read_text().splitlines()) == 31
    assert not (tmp_path / "a.csv").exists()


def test_bad_options_are_named_together():
    with pytest.raises(InputError, match=r"(?s)batch_size takes.*temperature takes"):
        make_generator("in-context", batch_size=0, temperature=-1)
