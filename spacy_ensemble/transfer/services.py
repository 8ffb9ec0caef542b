"""Translation services. Their API keys are read from the environment, and never stored."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import count
from time import sleep
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from ..errors import InputError, import_extra
from .machine import MAX_WORD_LENGTH, MachineTranslator, require_count
from .translator import Candidate

MAX_RETRIES = 8
"""With an initial backoff of 1 second, this many retries outlast a per-minute quota."""

_SERVER_ERRORS = (500, 502, 503, 504)
_RATE_WINDOW_SECONDS = 61  # LibreTranslate's moving window of one minute, with a margin.
_RATE_LIMIT = re.compile(r"(\d+) per \d+ (minute|hour|day)")
_SIZE_LIMIT = re.compile(r"request \((\d+)\) exceeds text limit \((\d+)\)")
_TIMEOUT_SECONDS = (10, 300)  # To connect, and to read the response.


class TranslationService(MachineTranslator):
    """The base class of HTTP translators.

    Args:
        source: The code of the language to translate from.
        target: The code of the language to translate into.
        url: The base URL, without credentials or a query.
        backoff_seconds: The delay before the first retry, which is the setting `pause`.
        limits: `batch_size` and `batch_characters`.

    Attributes:
        key_variable: The environment variable that holds the API key.
    """

    remote = True
    key_variable: str

    def __init__(
        self, source: str, target: str, url: str, backoff_seconds: float, limits: tuple[int, int]
    ) -> None:
        super().__init__(*limits)
        if not isinstance(backoff_seconds, int | float) or not 0 <= backoff_seconds <= 3600:
            raise InputError(f"pause must be from 0 to 3600 seconds, not {backoff_seconds!r}")
        self.source, self.target = source, target
        self.url, self.backoff_seconds = _validate_url(url), backoff_seconds

    @property
    def key(self) -> str:
        """The API key, or "" if `key_variable` is not set."""
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_variable} must contain only printable ASCII characters")
        return key

    def identity(self) -> list[Any]:
        return [self.url, self.source, self.target]

    def make_error(self, cause: object) -> InputError:
        """Return an error for `cause` with the API key redacted, as a server may echo it."""
        return super().make_error(str(cause).replace(self.key, "***") if self.key else cause)

    def to_candidates(self, texts: Any) -> list[list[Candidate]]:
        """Validate `texts`, a response's translations, and return one candidate list for each."""
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise self.make_error("the response is not a list of translations")
        return [[Candidate(text, 1.0)] for text in texts]


class GoogleTranslator(TranslationService):
    """Cloud Translation, Basic edition (v2), which takes an API key or default credentials.

    Default credentials authorize more than translation, so they are sent only to Google's `url`.
    See `TranslationService` for the parameters.
    """

    title = "Google Translate"
    key_variable = "GOOGLE_TRANSLATE_API_KEY"
    URL = "https://translation.googleapis.com"

    def __init__(self, source: str, target: str, url: str = URL, pause: float = 1.0) -> None:
        super().__init__(source, target, url, pause, (128, 5000))

    def connect(self) -> Any:
        v2 = import_extra("google.cloud.translate_v2", "translate", "google-cloud-translate")
        from google.auth import api_key, credentials, exceptions

        authentication: Any = None
        if self.key:
            authentication = api_key.Credentials(self.key)
        elif self.url != self.URL:
            authentication = credentials.AnonymousCredentials()
        try:
            return v2.Client(credentials=authentication, client_options={"api_endpoint": self.url})
        except exceptions.GoogleAuthError:
            cause = f"set {self.key_variable} or GOOGLE_APPLICATION_CREDENTIALS"
            raise self.make_error(cause) from None

    def request(self, client: Any, words: list[str]) -> Sequence[Sequence[Candidate]]:
        from google.api_core import exceptions, retry
        from google.auth.exceptions import GoogleAuthError

        failure_counts = count(1)

        def should_retry(error: Exception) -> bool:
            if isinstance(error, exceptions.GoogleAPICallError):
                # This edition reports an exhausted per-minute quota as 403, like an invalid key.
                is_rate_limited = "rate limit exceeded" in str(error).lower()
                is_transient = is_rate_limited or error.code in (429, *_SERVER_ERRORS)
            else:
                is_transient = isinstance(error, requests.ConnectionError | requests.Timeout)
            return is_transient and next(failure_counts) <= MAX_RETRIES

        delay = self.backoff_seconds
        retry_policy = retry.Retry(should_retry, initial=delay, maximum=60 * delay, timeout=None)
        try:
            reply = retry_policy(client.translate)(
                words, source_language=self.source, target_language=self.target, format_="text"
            )
        except (exceptions.GoogleAPIError, GoogleAuthError, requests.RequestException) as error:
            raise self.make_error(error) from None
        except ValueError, TypeError, AttributeError:  # The client checks the length itself.
            raise self.make_error(f"expected a list of {len(words)} translations") from None
        return self.to_candidates([translation.get("translatedText") for translation in reply])


class LibreTranslator(TranslationService):
    """A LibreTranslate server. Its operator sets its limits, so the batch limits are settings.

    `batch_size` is the server's `--batch-limit`, and `batch_characters` its `--char-limit`, which
    applies to each word and not to their sum. Longer words are not translated. See
    `TranslationService` for the other parameters.
    """

    title = "LibreTranslate"
    key_variable = "LIBRETRANSLATE_API_KEY"

    def __init__(
        self,
        source: str,
        target: str,
        url: str,
        batch_size: int = 32,
        batch_characters: int = 500,
        pause: float = 1.0,
    ) -> None:
        super().__init__(source, target, url, pause, (batch_size, sys.maxsize))
        require_count("batch_characters", batch_characters)
        self.max_word_length = min(batch_characters, MAX_WORD_LENGTH)
        self._words_per_window: int | None = None  # Unknown until the first 429.
        self._window_word_count = 0
        self.url = self.url.removesuffix("/translate")

    def connect(self) -> requests.Session:
        retry_policy = Retry(
            total=MAX_RETRIES,
            connect=2,
            other=0,
            status_forcelist=_SERVER_ERRORS,
            allowed_methods=["POST"],
            backoff_factor=self.backoff_seconds,
            backoff_max=60 * self.backoff_seconds,
            raise_on_status=False,
        )
        session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry_policy))
        return session

    def request(self, client: Any, words: list[str]) -> Sequence[Sequence[Candidate]]:
        try:
            response = self._send_throttled(client, words)
            if response.status_code != 200:
                detail = response.headers.get("Location") or response.text
                hint = self._describe_rejection(response, words)
                raise self.make_error(f"{hint}{self.url} answered {response.status_code}: {detail}")
            reply = response.json()
        except requests.JSONDecodeError:
            raise self.make_error(f"the response of {self.url} is not JSON") from None
        except requests.RequestException as error:
            raise self.make_error(f"{self.url} did not answer: {error}") from None
        return self.to_candidates(reply.get("translatedText") if isinstance(reply, dict) else None)

    def _send_words(self, session: requests.Session, words: list[str]) -> requests.Response:
        body = {"q": words, "source": self.source, "target": self.target, "format": "text"}
        return session.post(
            f"{self.url}/translate",
            json=body | ({"api_key": self.key} if self.key else {}),
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,  # A redirect would send the words and the key elsewhere.
        )

    def _send_throttled(self, session: requests.Session, words: list[str]) -> requests.Response:
        """Post `words`. After a 429, wait a full window, retry once, and throttle from then on.

        The server charges one request per word, and counts every 429 toward a ban of the address.
        """
        limit = self._words_per_window
        if limit and self._window_word_count + len(words) > limit:
            self._wait_for_next_window()
        response = self._send_words(session, words)
        if response.status_code == 429:
            quota = _RATE_LIMIT.search(response.text)
            if quota and quota[2] != "minute":
                return response
            if limit:  # The server also charges for time, or another client shares the quota.
                self._words_per_window = max(1, limit // 2)
            else:
                self._words_per_window = int(quota[1]) if quota else self._window_word_count
            self._wait_for_next_window()
            response = self._send_words(session, words)
        self._window_word_count += len(words)
        return response

    def _wait_for_next_window(self) -> None:
        sleep(_RATE_WINDOW_SECONDS)
        self._window_word_count = 0

    def _describe_rejection(self, response: requests.Response, words: list[str]) -> str:
        """Return a prefix for the error message. Statuses 400 and 403 have several causes each."""
        if response.status_code == 429:
            return "the request quota is exhausted, so run again later (results are cached); "
        if "limits violations" in response.text:
            return (
                "this address is banned for exceeding the rate limit, so run again later "
                "(the server forgives one violation every 10 minutes); "
            )
        if "API key" in response.text:
            return f"{'check' if self.key else 'set'} {self.key_variable}; "
        if size_limit := _SIZE_LIMIT.search(response.text):
            setting = "batch_size" if int(size_limit[1]) == len(words) else "batch_characters"
            return f"set {setting}={size_limit[2]}; "
        return ""


def _validate_url(url: str) -> str:
    """Return `url` without a trailing slash. It is saved, so it must not contain a secret."""
    try:
        parts = urlsplit(str(url))
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("url must start with http:// or https://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("url must have no password or query; keys go in the environment")
    return url.rstrip("/")
