"""The HTTP translators, against a loopback mock of their protocols."""

import json
import pickle
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from spacy.util import registry

from spacy_ensemble.errors import InputError
from spacy_ensemble.transfer.cache import get_cache_path
from spacy_ensemble.transfer.lexicon import Lexicon
from spacy_ensemble.transfer.services import MAX_RETRIES, GoogleTranslator, LibreTranslator

KEY = "made-up-key"
WORDS = [f"w{i}" for i in range(300)]


class Handler(BaseHTTPRequestHandler):
    """Translates by reversing. Each item of `server.script` selects one request's response."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        is_google = path == "/language/translate/v2"
        key = self.headers["x-goog-api-key"] if is_google else body.get("api_key")
        self.server.requests.append(body | {"key": key})
        action = self.server.script.pop(0) if self.server.script else 200
        texts = [word[::-1] for word in body["q"][action == "truncated" :]]
        exceeds_limit = len(texts) > 128 or len("".join(texts)) > 5000
        if exceeds_limit or body["format"] != "text":
            action = 400
        if not is_google and path != "/translate":
            action = 404
        if action == "disconnect":
            return
        status, reply = 200, {"translatedText": texts}
        if is_google:
            reply = {"data": {"translations": [{"translatedText": text} for text in texts]}}
        if action == "rate limit":
            status = 403 if is_google else 429
            reply = {"error": {"message": "User Rate Limit Exceeded"} if is_google else "Slowdown"}
        elif isinstance(action, int) and action != 200:
            message = f"Refused\nwith {key}"
            status, reply = action, {"error": {"message": message} if is_google else message}
        content = action if isinstance(action, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as mock_server:
        mock_server.requests, mock_server.script = [], []
        mock_server.url = f"http://127.0.0.1:{mock_server.server_port}"
        Thread(target=mock_server.serve_forever, args=(0.01,), daemon=True).start()
        yield mock_server
        mock_server.shutdown()


@pytest.fixture(params=["GoogleTranslator", "LibreTranslator"])
def create_translator(request, server):
    if request.param == "GoogleTranslator":
        pytest.importorskip("google.cloud.translate_v2")
    factory = registry.misc.get(f"spacy_ensemble.{request.param}.v1")
    return lambda target="it": factory("de", target, url=server.url, pause=0.001)


def list_sent_words(server):
    return [word for request in server.requests for word in request["q"]]


def make_expected_candidates(words):
    return [[(word[::-1], 1.0, "")] for word in words]


def test_constructor_has_no_side_effects(create_translator, server):
    assert (
        create_translator().remote and not server.requests and not get_cache_path().parent.exists()
    )


def test_translate_sends_each_distinct_word_once_within_batch_limits(create_translator, server):
    words = [*WORDS, *(word.ljust(100, "x") for word in WORDS[:120]), "a&b'"]
    actual = create_translator().translate([*words, *words, "12", ",", "", "x" * 101])
    assert actual == make_expected_candidates(words * 2) + [[]] * 4
    assert list_sent_words(server) == words
    assert {(x["source"], x["target"], x["key"]) for x in server.requests} == {("de", "it", None)}


def test_translate_reuses_cache_after_error(create_translator, server):
    server.script = [200, 200, 400]
    with pytest.raises(InputError, match="400"):
        create_translator().translate(WORDS)
    del server.requests[2]
    assert (
        create_translator().translate(WORDS)
        == create_translator().translate(WORDS)
        == make_expected_candidates(WORDS)
    )
    assert list_sent_words(server) == WORDS
    create_translator("fr").translate(WORDS[:1])
    assert list_sent_words(server) == WORDS + WORDS[:1]


def test_transient_errors_are_retried(create_translator, server, monkeypatch):
    monkeypatch.setattr("spacy_ensemble.transfer.services.sleep", lambda seconds: None)
    server.script = [502, 503, "rate limit", "disconnect"]
    assert create_translator().translate(["ab"]) == make_expected_candidates(["ab"])
    server.script, server.requests = [503] * 20, []
    with pytest.raises(InputError, match="503"):
        create_translator().translate(["cd"])
    assert len(server.requests) == MAX_RETRIES + 1


@pytest.mark.parametrize(
    "action",
    [
        *("truncated", b"<html>", b"[]", b"{}", b'{"translatedText": "xy"}'),
        b'{"translatedText": [1, null], "data": {"translations": [{}, {}]}}',
    ],
)
def test_malformed_response_raises_and_is_not_cached(create_translator, server, action):
    server.script = [action]
    with pytest.raises(InputError):
        create_translator().translate(["ab", "cd"])
    assert create_translator().translate(["ab", "cd"]) == make_expected_candidates(["ab", "cd"])


def test_api_key_is_absent_from_errors_pickles_and_cache(create_translator, server, monkeypatch):
    translator = create_translator()
    monkeypatch.setenv(translator.key_variable, KEY)
    server.script = [200, 403]
    translator.translate(["ab"])
    with pytest.raises(InputError, match=r"403.*\*\*\*") as error:
        translator.translate(["cd"])
    assert [request["key"] for request in server.requests] == [KEY, KEY]
    assert KEY not in str(error.value) and "\n" not in str(error.value)
    assert KEY.encode() not in pickle.dumps(translator) + get_cache_path().read_bytes()


@pytest.mark.parametrize("url", ["127.0.0.1", "http://me:pw@127.0.0.1", "http://127.0.0.1?key=pw"])
def test_url_with_credentials_or_without_scheme_is_rejected(url):
    with pytest.raises(InputError, match="url must") as error:
        LibreTranslator("de", "it", url)
    assert "pw" not in str(error.value)


def test_corrupt_cache_error_has_path(create_translator):
    get_cache_path().parent.mkdir()
    get_cache_path().write_text("This is not a database." * 10)
    with pytest.raises(InputError, match="sqlite: the cache cannot be used"):
        create_translator().translate(["ab"])


def test_missing_extra_error_has_install_command(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.cloud.translate_v2", None)
    with pytest.raises(InputError, match="translate extra: pip install google-cloud-translate"):
        GoogleTranslator("de", "it", server.url).translate(["ab"])


def test_lexicon_command_translates_only_unlisted_words(run_cli, server, write_file, tmp_path):
    rows = ["1-2\tim", "1\tin", "2\tdem", "3\tHaus"]
    files = [
        write_file("Die Katze, die Katze ist 7.", "a.txt"),
        write_file("".join(row + "\t_" * 8 + "\n" for row in rows), "b.conllu"),
    ]
    status, _, _ = run_cli(
        *("lexicon", "--words", *files, "--dictionary", write_file("ist\tè\n")),
        *("-o", tmp_path / "out"),
        *("--translator", "libretranslate", "--set", "source=de", "target=it", "batch_size=2"),
        f"url={server.url}/",
    )
    assert status == 0 and len(server.requests) == 3
    assert list_sent_words(server) == ["die", "Katze", "in", "dem", "Haus"]
    actual = Lexicon.read([tmp_path / "out"]).translate(["Die", "ist"])
    assert [candidates[0].text for candidates in actual] == ["eid", "è"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "go together"),
        ("--translator nobody", "--translator must be google"),
        ("--translator libretranslate --set source=de", "--set takes source, target, url"),
        ("--translator huggingface --set model=a beams=many", "beams must be an integer"),
    ],
)
def test_lexicon_command_rejects_invalid_settings(run_cli, write_file, options, message):
    status, _, messages = run_cli("lexicon", "--words", write_file("ab", "a.txt"), *options.split())
    assert status == 1 and message in messages and messages.count("\n") == 1


def test_lexicon_command_rejects_setting_without_value(run_cli):
    status, _, messages = run_cli("lexicon", "--translator", "huggingface", "--set", "model")
    assert status == 2 and "must be KEY=VALUE" in messages
