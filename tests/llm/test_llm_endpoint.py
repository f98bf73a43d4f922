import json
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from hebspace_cli.llm import endpoint

KEY = "not-a-real-key-123"
GLUED, FIXED = "שלוםעולם", "שלום עולם"
SOON = ("Retry-After-Ms", "1")


@pytest.fixture
def bench(llm, server, pairs_file):
    def run(*options, rows=("שלום~עולם",), ok=True, url=server.url):
        data = pairs_file(*rows)
        done = llm("bench", "--endpoint", url, "--model", "m", "--data", data, *options, ok=ok)
        if "--json" in options:
            done.system = json.loads(done.stdout)["data"][0]["results"][-1]
        return done

    return run


def counts(system):
    return tuple(system["words"][name] for name in ("right", "wrong", "missed"))


def test_invalid_answers_count_as_unchanged_and_failures_not_at_all(bench, server, tmp_path):
    replies = {
        GLUED: FIXED + "\n",
        "בוקרטוב": "בוק רטוב",
        "ערבטוב": "ערב טוב!",
        "לילהטוב": "",
        "שבועטוב": (400, {"error": {"message": "too long"}}),
    }
    server.respond = replies.get
    rows = ["שלום~עולם", "בוקר~טוב", "ערב~טוב", "לילה~טוב", "שבוע~טוב"]
    done = bench("--json", "--answers", tmp_path / "answers", rows=rows, ok=False)
    assert counts(done.system) == (1, 1, 3)
    assert (done.system["invalid"], done.system["failed"], done.system["rows"]) == (0.5, 1, 4)
    assert "1 of 5 rows failed and are not scored: 1 x HTTP 400 (too long)" in done.stderr
    assert len(server.requests) == 5  # a bad request is not retried
    kept = list(map(json.loads, (tmp_path / "answers").read_bytes().splitlines()))
    assert [row.get("valid") for row in kept] == [True, True, False, False, None]


def test_released_answers_open_as_data_and_give_the_released_results(bench, server, tmp_path):
    folder = Path(__file__).parent / "released-0.1.0"
    server.respond = lambda text: text.replace("םע", "ם ע").replace("קר", "חם")
    now = bench("--data", folder / "answers.jsonl", "--answers", tmp_path / "new", "--json").system
    assert (tmp_path / "new").read_bytes() == (folder / "answers.jsonl").read_bytes()
    (was,) = json.loads((folder / "llm-bench.json").read_bytes())["data"][0]["results"]
    assert now == was | {key: now[key] for key in ("seconds", "sentences_per_s", "mb_per_s")}


def test_the_real_command_prints_the_table_and_needs_no_torch(server):
    command = [sys.executable, "-X", "importtime", "-m", "hebspace_cli", "llm", "bench"]
    options = ["--endpoint", server.url, "--model", "m", "--limit", "3"]
    done = subprocess.run([*command, *options], capture_output=True, encoding="utf-8", check=True)
    assert {"precision", "recall", "F1", "invalid", "failed", "seconds"} <= {*done.stdout.split()}
    assert not re.search(r"\| +(torch|transformers)\b", done.stderr)
    assert [request["path"] for request in server.requests] == ["/v1/chat/completions"] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_neither_waits_for_replies_nor_sends_more(server):
    asked, over = threading.Event(), threading.Event()

    def stall(text):
        asked.set()
        over.wait()

    server.respond = stall
    # A test run in the background passes on an ignored SIGINT, so ask for the usual handler.
    script = (
        "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "runpy.run_module('hebspace_cli')"
    )
    options = ["--endpoint", server.url, "--model", "m", "--concurrency", "1", "--timeout", "900"]
    command = [sys.executable, "-c", script, "llm", "bench", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert asked.wait(300)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=300)[1].strip() == "Aborted!"
        finally:
            over.set()
    assert len(server.requests) == 1


def test_the_src_format_goes_to_completions_with_vllms_constraint(bench, server):
    server.respond = lambda prompt: FIXED
    assert counts(bench("--format", "src", "--decoding", "both", "--json").system) == (1, 0, 0)
    free, guided = server.requests
    assert free["path"] == "/v1/completions"
    assert free["body"]["prompt"] == f"[SRC] {GLUED} [/SRC]\n"
    assert free["body"]["temperature"] == 0 and free["body"]["max_tokens"] > len(FIXED.encode())
    assert re.fullmatch(guided["body"].pop("structured_outputs")["regex"], FIXED)
    assert guided["body"] == free["body"]


def test_a_server_that_ignores_the_constraint_is_named(bench, server, caplog):
    server.respond = lambda text: "something else"
    assert bench("--decoding", "guided", "--json").system["invalid"] == 1
    assert "broke the constraint" in caplog.text


def test_extra_body_sets_and_removes_fields(bench, server):
    bench("--extra-body", '{"temperature": null, "seed": 7}')
    assert "temperature" not in server.requests[0]["body"]
    assert server.requests[0]["body"]["seed"] == 7
    for wrong in ("[1]", "{", '{"seed": NaN}'):
        assert "give a JSON object" in bench("--extra-body", wrong, ok=False).stderr


def test_requests_overlap_and_answers_keep_their_rows(bench, server):
    together = threading.Barrier(3, timeout=300)

    def respond(text):
        together.wait()
        return text.replace("ם", "ם ")

    server.respond = respond
    rows = [f"{'א' * length}ם~גד" for length in range(1, 7)]
    assert counts(bench("--concurrency", 3, "--json", rows=rows).system) == (6, 0, 0)


def test_a_rate_limit_is_waited_out_as_long_as_the_server_asks(bench, server):
    times = []

    def respond(text):
        times.append(time.monotonic())
        return (429, {}, ("Retry-After", "1")) if len(times) == 1 else FIXED

    server.respond = respond
    assert counts(bench("--json").system) == (1, 0, 0)
    assert times[1] - times[0] >= 1  # without the header it waits half a second at most


@pytest.mark.parametrize("trouble", [(500, b"", SOON), (503, b"", SOON), (408, b"", SOON), None])
def test_passing_trouble_is_retried(bench, server, trouble):
    server.respond = lambda text: trouble if len(server.requests) == 1 else FIXED
    assert counts(bench("--json").system) == (1, 0, 0)


def test_a_rate_limit_that_lasts_is_a_failure(bench, server):
    server.respond = lambda text: (429, {}, SOON)
    done = bench("--retries", 2, ok=False)
    assert "HTTP 429" in done.stderr and done.stdout == ""
    assert len(server.requests) == 3


def test_a_time_out_is_retried_and_then_a_failure(bench, server):
    over, arrivals = threading.Event(), threading.Semaphore(0)

    def stall(text):
        arrivals.release()
        over.wait(300)

    server.respond = stall
    done = bench("--timeout", 0.2, "--retries", 1, ok=False)
    over.set()
    assert arrivals.acquire(timeout=300) and arrivals.acquire(timeout=300)
    assert "1 x timed out" in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>",
        b"[" * 100_000,
        [],
        {"error": "overloaded"},
        {"choices": []},
        {"choices": [None]},
        {"choices": [{"message": {"content": None}, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": 5}, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": ""}}]},
        {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]},
        {"choices": [{"message": {"content": "של"}, "finish_reason": "content_filter"}]},
    ],
    ids=lambda body: str(body)[:70],
)
def test_an_empty_reply_is_a_failure(bench, server, body):
    server.respond = lambda text: FIXED if text == GLUED else (200, body)
    system = bench("--json", rows=["שלום~עולם", "בוקר~טוב"], ok=False).system
    assert (counts(system), system["invalid"], system["failed"]) == ((1, 0, 0), 0, 1)


@pytest.mark.parametrize(
    ("reply", "sent", "advice"),
    [
        ((401, {}), 1, "HEBSPACE_API_KEY"),
        ((404, {}), 1, "check --model"),
        ((307, b"", ("Location", "/elsewhere")), 1, "check --model"),
        ((429, {"error": {"type": "insufficient_quota"}}), 1, "credit"),
        ((500, b""), endpoint.MAX_FAILURES_IN_A_ROW, "HTTP 500"),
        (None, endpoint.MAX_FAILURES_IN_A_ROW, "no connection"),
    ],
)
def test_a_hopeless_run_stops_sending_and_keeps_its_answers(bench, server, reply, sent, advice):
    server.respond = lambda text: FIXED if len(server.requests) == 1 else reply
    options = ["--concurrency", 1, "--retries", 0, "--json"]
    done = bench(*options, rows=["שלום~עולם"] * 50, ok=False)
    assert (counts(done.system), done.system["failed"]) == ((1, 0, 0), 49)
    assert advice in done.stderr and len(server.requests) == 1 + sent


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_is_sent_and_never_shown(bench, server, monkeypatch, caplog, tmp_path, status):
    monkeypatch.setenv("HEBSPACE_API_KEY", KEY + "\n")
    caplog.set_level("DEBUG")
    refusal = status, {"error": {"message": f"bad key {KEY}\n\x07"}}
    server.respond = lambda text: FIXED if len(server.requests) == 1 else refusal
    options = ["--retries", 0, "--concurrency", 1, "--answers", tmp_path / "answers"]
    done = bench(*options, rows=["שלום~עולם"] * 2, ok=False)
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in done.output + caplog.text + (tmp_path / "answers").read_text("utf-8")
    assert done.stderr.removesuffix("\n").isprintable()


def test_openais_own_variables_do_not_reach_another_server(bench, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    bench()
    assert KEY not in str(server.requests[0]["headers"])


def test_a_server_on_this_machine_is_never_reached_through_a_proxy(bench, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    bench()
    assert server.requests[0]["path"] == "/v1/chat/completions"  # a proxy gets the whole URL


def test_what_could_leak_a_key_is_refused_before_any_request(bench, server, monkeypatch):
    errors = [
        bench(url=url, ok=False).stderr
        for url in (
            "",
            server.url.removeprefix("http://"),
            server.url.replace("//", f"//user:{KEY}@"),
            f"{server.url}?key={KEY}",
        )
    ]
    monkeypatch.setenv("HEBSPACE_API_KEY", f"{KEY}\nmore")
    errors.append(bench(ok=False).stderr)
    monkeypatch.setenv("HEBSPACE_API_KEY", KEY)
    monkeypatch.setattr(endpoint, "LOOPBACK", ())  # as if the mock were another machine
    errors.append(bench(ok=False).stderr)
    assert "unencrypted" in errors[-1]
    assert all(error.count("\n") == 1 and KEY not in error for error in errors)
    assert not server.requests


def test_answers_never_overwrite_a_file(bench, server, tmp_path):
    data = tmp_path / "pairs.jsonl"
    assert "new file" in bench("--answers", data, ok=False).stderr
    assert json.loads(data.read_text())["input"] == GLUED and not server.requests
