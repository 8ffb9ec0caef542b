"""The LibreTranslate client, against a loopback mock with a simulated clock."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer.services import LibreTranslator

WORDS = [f"w{i}" for i in range(300)]
WINDOW_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


@dataclass
class MockService:
    """The checks of LibreTranslate's `app.py` and `flood.py`, in their order."""

    url: str = ""
    request_limit: int = 10_000
    window: str = "minute"
    cost_per_word: int = 1
    flood_threshold: int = 3
    batch_limit: int = 32
    character_limit: int = 500
    required_key: str | None = None
    violation_count: int = 0
    clock_seconds: float = 0
    charge_times: list[float] = field(default_factory=list)
    batches: list[list[str]] = field(default_factory=list)

    def advance_clock(self, seconds):
        self.clock_seconds += seconds

    def handle_request(self, body):
        window_start = self.clock_seconds - WINDOW_SECONDS[self.window]
        if sum(time > window_start for time in self.charge_times) >= self.request_limit:
            self.violation_count += 1
            return 429, {"error": f"Slowdown: {self.request_limit} per 1 {self.window}"}
        if self.violation_count >= self.flood_threshold:
            return 403, {"error": "Too many request limits violations"}
        if self.required_key and "api_key" not in body:
            return 400, {"error": "Please contact the server operator to get an API key"}
        if self.required_key and body["api_key"] != self.required_key:
            return 403, {"error": "Invalid API key"}
        words = body["q"]
        sizes = [(len(words), self.batch_limit), *((len(x), self.character_limit) for x in words)]
        for size, limit in sizes:
            if size > limit:
                message = f"Invalid request: request ({size}) exceeds text limit ({limit})"
                return 400, {"error": message}
        self.charge_times += [self.clock_seconds] * len(words) * self.cost_per_word
        self.batches.append(words)
        return 200, {"translatedText": [word.upper() for word in words]}


@pytest.fixture
def service(monkeypatch):
    mock = MockService()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = mock.handle_request(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setattr("spacy_ensemble.transfer.services.sleep", mock.advance_clock)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        server.shutdown()


def translate_words(service, words, **settings):
    results = LibreTranslator("de", "it", service.url, pause=0, **settings).translate(words)
    return [candidates[0].text if candidates else None for candidates in results]


@pytest.mark.parametrize(
    ("request_limit", "cost_per_word", "expected_violation_count"),
    [(20, 1, 1), (64, 1, 1), (100, 1, 1), (64, 2, 2), (10_000, 1, 0)],
)
def test_rate_limit_causes_no_ban(service, request_limit, cost_per_word, expected_violation_count):
    service.request_limit, service.cost_per_word = request_limit, cost_per_word
    assert translate_words(service, WORDS) == [word.upper() for word in WORDS]
    assert service.violation_count == expected_violation_count
    assert (service.clock_seconds > 0) == (expected_violation_count > 0)


@pytest.mark.parametrize("window", ["hour", "day"])
def test_exhausted_quota_is_not_retried_and_run_resumes(service, window):
    service.request_limit, service.window = 160, window
    with pytest.raises(InputError, match=f"quota is exhausted.*160 per 1 {window}"):
        translate_words(service, WORDS)
    assert (service.violation_count, service.clock_seconds) == (1, 0)
    service.advance_clock(WINDOW_SECONDS[window])
    translate_words(service, WORDS)
    assert [word for batch in service.batches for word in batch] == WORDS


def test_persistent_429_is_retried_once(service):
    service.request_limit = 0
    with pytest.raises(InputError, match="429"):
        translate_words(service, WORDS)
    assert service.violation_count == 2


def test_ban_is_not_reported_as_invalid_key(service):
    service.violation_count = service.flood_threshold
    with pytest.raises(InputError, match="is banned") as error:
        translate_words(service, WORDS)
    assert LibreTranslator.key_variable not in str(error.value)


@pytest.mark.parametrize(("key", "expected"), [("", "set"), ("invalid-key", "check")])
def test_key_error_names_environment_variable(service, monkeypatch, key, expected):
    service.required_key = "valid-key"
    monkeypatch.setenv(LibreTranslator.key_variable, key)
    with pytest.raises(InputError, match=f"{expected} LIBRETRANSLATE_API_KEY"):
        translate_words(service, WORDS)


def test_character_limit_applies_per_word(service):
    words = [word.ljust(100, "x") for word in WORDS[:32]]
    translate_words(service, words)
    assert service.batches == [words]


def test_size_limit_error_names_the_setting(service):
    service.batch_limit, service.character_limit = 2, 5
    words = ["ab", "abcdef", "abcde"]
    with pytest.raises(InputError, match="set batch_size=2"):
        translate_words(service, words)
    with pytest.raises(InputError, match="set batch_characters=5"):
        translate_words(service, words, batch_size=2)
    actual = translate_words(service, words, batch_size=2, batch_characters=5)
    assert actual == ["AB", None, "ABCDE"]
