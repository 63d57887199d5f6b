import json
import re
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

pytest.importorskip("httpx2")

from tableleak.cli.generate import generate as command
from tableleak.errors import InputError
from tableleak.experiments.grid import read_grid
from tableleak.experiments.parts import check_parts
from tableleak.generators import IncompleteError, chat, examples, make_generator
from tableleak.generators.endpoints import KEY_VARIABLE, Endpoint
from tableleak.generators.examples import Examples
from tableleak.schema import Reading

ROW = {"age": 40, "pay": 120.5, "job": "nurse"}


def reply(text, finish="stop", **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    return 200, {}, {"choices": [choice]}


def rejection(message, **error):
    return 400, {}, {"error": {"message": message, **error}}


def refusal(status, code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, {"error": {"code": code, "message": "near 'nurse'"}}


def asked_for(request):
    return int(re.search(r"exactly (\d+)", request["messages"][1]["content"])[1])


@pytest.fixture
def server(monkeypatch):
    """Gives the answers in its `script`, and after those as many rows as it is asked for."""
    state = SimpleNamespace(script=[], requests=[], waits=[], paths=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            state.requests.append(request | {"key": self.headers["authorization"]})
            state.paths.append(self.path)
            state.headers.append(str(self.headers))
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
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.endpoint = f"http://127.0.0.1:{http.server_port}/v1"
        yield state
        http.shutdown()


@pytest.fixture(scope="module")
def fits():
    return {}


@pytest.fixture
def generate(server, people, fits, monkeypatch):
    def study_once(table, rng, method):
        if (key := (method, table.fingerprint)) not in fits:
            fits[key] = Examples(table, rng, method)
        return fits[key]

    monkeypatch.setattr(examples, "Examples", study_once)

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


def test_null_is_offered_only_if_a_column_has_blanks(generate, server, people):
    generate(1, plain=True)
    generate(1, real=people.assign(pay=people["pay"].mask(people["age"] < 30)), plain=True)
    assert ["null" in request["messages"][1]["content"] for request in server.requests] == [0, 1]


def test_retry_after_is_honoured_as_seconds_and_as_a_date(generate, server):
    date = formatdate(time.time() + 300, usegmt=True)
    generate(1, refusal(429, retry_after="7"), refusal(503, retry_after=date), "hang up")
    assert server.waits == [7, pytest.approx(270, abs=30), 4]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([refusal(429, "insufficient_quota", retry_after="1")], "quota"),
        ([refusal(401)], KEY_VARIABLE),
        ([refusal(404)], "model's name"),
        ([refusal(307, location="/elsewhere")], "status 307"),
        ([refusal(429, retry_after="86400")], "86,400 s"),
        ([refusal(400)] * 3, "does not know"),
        ([rejection("Too much 'nurse'", code="context_length_exceeded")], "too long"),
        ([rejection("No 'nurse' or temperature", param="model")], "rejects the model"),
        ([rejection("Blocked 'nurse'", code="content_filter", param="prompt")], "content filter"),
        ([reply(json.dumps([ROW]), "content_filter")], "content filter"),
        ([reply(None, refusal="No 'nurse' rows.")], "refused"),
        ([rejection("Bad JSON", code="json_validate_failed")] * 5, "JSON invalid"),
        ([(200, {}, "<html>")] * 5, "no chat completion"),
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
    assert len(caught.value.table) == 32


def test_openais_key_is_not_sent_to_another_server(generate, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    generate(1)
    monkeypatch.setenv(KEY_VARIABLE, "for-this-server")
    generate(1)
    assert [r["key"] for r in server.requests] == ["Bearer none", "Bearer for-this-server"]


def test_no_proxy_gets_the_rows_of_a_plain_http_endpoint(generate, server, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, server.endpoint.removesuffix("/v1"))
    generate(1)
    assert server.paths == ["/v1/chat/completions"]  # a proxy is sent the whole address


def test_only_a_public_https_endpoint_may_have_a_proxy():
    hosts = ["localhost", "a.localhost.", "127.0.0.2", "[::1]", "10.1.2.3", "example.org"]
    urls = [f"{scheme}://{host}/v1" for scheme in ("http", "https") for host in hosts]
    assert [url for url in urls if Endpoint(url).may_use_proxy] == ["https://example.org/v1"]


def test_nothing_of_an_openai_account_goes_to_another_server(generate, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret")
    generate(1)
    assert "secret" not in server.headers[0]


def test_each_server_gets_its_own_key(generate, server, monkeypatch):
    keys = {KEY_VARIABLE: "default", "OPENAI_API_KEY": "openai", "OPENAI_ORG_ID": "org", "K": "k"}
    for name, key in keys.items():
        monkeypatch.setenv(name, key)
    own = {"Authorization": "Bearer openai", "OpenAI-Organization": "org"}
    assert Endpoint("https://api.openai.com/v1").headers().items() >= own.items()
    assert Endpoint("http://api.openai.com/v1").headers() == {"Authorization": "Bearer default"}
    generate(1, key_variable="K")
    assert server.requests[0]["key"] == "Bearer k"
    monkeypatch.setenv("K", "sk-\nsecret")
    for variable in ("K", "sk-secret"):
        with pytest.raises(InputError, match=r"cannot be sent|that is set") as caught:
            generate(1, key_variable=variable)
        assert "secret" not in str(caught.value)


def test_a_grid_may_not_send_one_key_to_two_servers(people, tmp_path, monkeypatch):
    def check(more=""):
        text = 'tables = ["train.csv"]\nattacks = ["dcr"]\n'
        for port in (1, 2):
            text += f'[[generators]]\nname = "in-context"\nlabel = "at {port}"\nmodel = "m"\n'
            text += f'endpoint = "http://127.0.0.1:{port}/v1"\n'
        (tmp_path / "grid.toml").write_text(text + more)
        check_parts(read_grid(tmp_path / "grid.toml", None, ["dcr"]))

    people.to_csv(tmp_path / "train.csv", index=False)
    monkeypatch.setenv(KEY_VARIABLE, "for-one")
    monkeypatch.setenv("SECOND_KEY", "for-two")
    with pytest.raises(InputError, match=r"would go to 127\.0\.0\.1:1 and 127\.0\.0\.1:2"):
        check()
    check('key_variable = "SECOND_KEY"')


SEEN = json.dumps(ROW | {"age": 77})
ANSWER = json.dumps({"rows": [ROW]})


@pytest.mark.parametrize(
    "answer",
    [
        reply(f"<think>One example is {SEEN}.</think>{ANSWER}"),
        reply(f'{{"rows": [{SEEN}]}} is the form.</think>\n{ANSWER}'),
        reply(f"[THINK][{SEEN}][/THINK] I cannot."),
        reply(f'{{"rows": [{SEEN}]}}<|end|><|channel|>final<|message|>{json.dumps(ROW)}'),
        reply(f'<think>They look like {{"rows": [{SEEN}, {SEEN}', "length"),
        reply(f'They look like {{"rows": [{SEEN}, {SEEN}', "length"),
        reply(f"The examples are [{SEEN}]. Mine:\n```json\n{ANSWER}\n```"),
        reply(f"{ANSWER}\nIt differs from your {SEEN}."),
        reply(f"Your first row is {SEEN}, and I will think of others."),
        reply(f'Given [{SEEN}], I have only {{"rows": []}}'),
        reply(f"{ANSWER}\nIt differs from your [{SEEN}]."),
        reply(f'{ANSWER}\nYours were {{"rows": [{SEEN}]}}.'),
        reply(f'{ANSWER[:-1]}, "examples": [{SEEN}]}}'),
        reply(f"I cannot make rows like [{SEEN}]."),
        reply(f'{{"error": "I cannot.", "example": [{SEEN}]}}'),
        reply([{"type": "thinking", "text": f"[{SEEN}]"}, {"type": "text", "text": ANSWER}]),
    ],
)
def test_rows_that_a_model_only_talks_about_are_not_taken(generate, answer):
    assert generate(2, answer).to_dict("records") == [ROW, ROW]


@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        ('I cannot help with {{"rows": [{shown}]}}', False),
        ("No. This is somebody's row:\n```json\n[{shown}]\n```", False),
        ('{{"rows": [{shown}]}}\nThat is real, so I decline.', False),
        ('{{"example": [{shown}]}}', False),
        ('```json\n{{"rows": [{shown}]}}\n```', True),  # a copy, which is for an audit to find
        ('Here: {{"rows": [{shown}, {new}]}}', True),
    ],
)
def test_a_real_example_is_taken_only_as_part_of_the_answer(generate, people, text, is_taken):
    real = pd.concat([people.head(20), pd.DataFrame([ROW])])
    shown = real.to_dict("records")[0]
    answer = reply(text.format(shown=json.dumps(shown), new=SEEN))
    made = generate(1, answer, real=real, plain=True)
    assert made.to_dict("records") == [shown if is_taken else ROW]


def test_a_reply_has_a_limit_that_suits_its_rows_and_grows_for_reasoning(generate, server):
    generate(34, reply("<think>Well,", "length"))
    first, second, _, last = (request["max_tokens"] for request in server.requests)
    assert 30 * len(json.dumps(ROW)) < first < 4_096 < last < second
    generate(1, max_tokens=77)
    assert server.requests[-1]["max_tokens"] == 77


def test_the_limit_takes_the_name_and_the_size_that_a_server_allows(generate, server):
    renamed = rejection("Use another.", code="unsupported_parameter", param="max_tokens")
    too_large = rejection("The maximum context length is 2048; 900 are in the completion.")
    generate(33, renamed, too_large)
    first, second, third, _ = server.requests
    assert first["max_tokens"] == second["max_completion_tokens"]
    assert third["max_completion_tokens"] == first["max_tokens"] // 2
    assert all(
        request["response_format"] == first["response_format"] for request in server.requests
    )
    assert all("max_tokens" not in request for request in server.requests[1:])
    with pytest.raises(InputError, match="Lower --max-tokens"):
        generate(1, too_large, max_tokens=5_000)


@pytest.mark.parametrize(
    "rejected",
    [
        rejection("Only the default is supported.", param="temperature"),
        (400, {}, {"error": "'temperature' must be 1"}),
        (422, {}, {"detail": [{"loc": ["body", "temperature"], "input": {"max_tokens": 1}}]}),
    ],
)
def test_a_rejected_temperature_is_named_at_once(generate, server, rejected):
    with pytest.raises(InputError, match="rejects the temperature"):
        generate(1, rejected, temperature=0.5)
    assert len(server.requests) == 1
    generate(1, rejected)
    assert server.requests[1]["temperature"] == 1 and "temperature" not in server.requests[2]


@pytest.mark.parametrize(
    ("design", "form"), [("paper", "json_object"), ("paper-schema", "json_schema")]
)
def test_the_papers_prompt_names_the_target_and_does_not_forbid_copies(
    generate, server, people, tmp_path, design, form
):
    people.head(32).to_csv(tmp_path / "staff.csv", index=False)
    generate(32, real=tmp_path / "staff.csv", prompt=design, plain=True)
    [request] = server.requests
    text = "\n".join(message["content"] for message in request["messages"])
    parts = ["causal", "staff\n", '"age", "pay", "job"', "mean", "age,pay,job\n", "exactly 32"]
    places = [text.index(part) for part in (*parts, '"job", is the target')]
    assert places == sorted(places) and "repeat" not in text and "new" not in text
    assert request["response_format"]["type"] == form
    assert ("synthetic_data" in text) == (design == "paper")


@pytest.mark.parametrize(
    ("table", "finish"),
    [
        ('21,61.5,"cook, head"\n22,62,nurse', "stop"),
        ('job,age,pay\n"cook, head",21,61.5\nclerk,5\nnurse, 22, 62\n', "stop"),
        ('21,61.5,"cook, head"\n22,62,nurse\n23,3,clerk', "length"),
    ],
)
def test_the_papers_answer_is_csv_in_a_string(generate, table, finish):
    text = json.dumps({"synthetic_data": table})
    made = generate(3, reply(text[:-2] if finish == "length" else text, finish), prompt="paper")
    assert made.to_numpy().tolist() == [
        [21, 61.5, "cook, head"],
        [22, 62, "nurse"],
        [*ROW.values()],
    ]


def test_the_command_writes_those_rows_over_no_other_file(server, people, tmp_path):
    people.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "partial1-a.csv").write_text("earlier")
    server.script[:] = [None, refusal(402)]
    options = {"generator": "in-context", "endpoint": server.endpoint, "model": "m"}
    options |= {"reading": Reading(), "tolerance": None}
    with pytest.raises(InputError, match="quota"):
        command(train=tmp_path / "train.csv", out=tmp_path / "a.csv", **options)
    assert (tmp_path / "partial1-a.csv").read_text() == "earlier"
    assert len((tmp_path / "partial2-a.csv").read_text().splitlines()) == 33
    assert not (tmp_path / "a.csv").exists()


def test_bad_options_are_named_together():
    with pytest.raises(InputError, match=r"(?s)batch_size takes.*temperature takes"):
        make_generator("in-context", batch_size=0, temperature=-1)
