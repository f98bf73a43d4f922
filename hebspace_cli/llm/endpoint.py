"""Asking a model behind an OpenAI-compatible server."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import Any, cast
from urllib.parse import urlsplit

import openai

from hebspace_cli.errors import HebspaceError
from hebspace_cli.llm.answers import Failure, Reply, answer_regex, token_limit
from hebspace_cli.llm.prompts import chat_messages, src_prompt

# Not OPENAI_API_KEY, which would hand the key of one provider to whichever server is named.
KEY_VARIABLE = "HEBSPACE_API_KEY"
ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
MAX_FAILURES_IN_A_ROW = 20
MAX_MESSAGE = 200
EMPTY = Failure("the server's reply held no answer")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    chat: bool  # instructions through the chat API, or else the [SRC] format through completions
    concurrency: int
    timeout: float
    retries: int
    extra_body: Mapping[str, Any]

    @property
    def device(self) -> str:
        return "server"

    @property
    def hardware(self) -> str:
        return f"the server's, at concurrency {self.concurrency}"

    def replies(self, texts: Sequence[str], guided: bool) -> Iterator[tuple[int, Reply]]:
        """Each text's index and reply, as they arrive."""
        session = _Session(self)

        def ask(index: int) -> tuple[int, Reply]:
            return index, session.ask(self.request(texts[index], guided))

        # Unlike an executor, this pool neither sends nor waits for anything more after Ctrl-C.
        with session.client, ThreadPool(self.concurrency) as pool:
            yield from pool.imap_unordered(ask, range(len(texts)))

    def request(self, text: str, guided: bool) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model, "temperature": 0}
        if self.chat:
            body |= {"messages": chat_messages(text), "max_completion_tokens": token_limit(text)}
        else:
            body |= {"prompt": src_prompt(text), "max_tokens": token_limit(text)}
        if guided:
            body["structured_outputs"] = {"regex": answer_regex(text)}
        body |= self.extra_body
        return {name: value for name, value in body.items() if value is not None}


class _Session:
    """One pass over the texts. It stops sending once more requests could only fail too."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.key = _read_key()
        _check_url(endpoint.url, has_key=bool(self.key))
        self.path = "/chat/completions" if endpoint.chat else "/completions"
        # The library does the retrying: exponential back-off with jitter, or as Retry-After says.
        self.client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self.key or "none",
            timeout=endpoint.timeout,
            max_retries=endpoint.retries,
            # Left alone, the library would send these from OPENAI_* variables to any server.
            default_headers=dict.fromkeys(ACCOUNT_HEADERS, cast(str, openai.omit)),
            # Text and key go to the server that was named: by no redirect, and by no proxy to
            # a server on this machine.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=urlsplit(endpoint.url).hostname not in LOOPBACK
            ),
        )
        self.lock = Lock()
        self.answered = False
        self.failures_in_a_row = 0
        self.stopped_by: Failure | None = None

    def ask(self, body: dict[str, Any]) -> Reply:
        if self.stopped_by:
            return self.stopped_by
        reply, fatal = self._send(body)
        with self.lock:
            if isinstance(reply, Failure):
                self.failures_in_a_row += 1
                if fatal or self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                    self.stopped_by = reply
            else:
                self.answered, self.failures_in_a_row = True, 0
        return reply

    def _send(self, body: dict[str, Any]) -> tuple[Reply, bool]:
        """The reply, and whether every other request would fail as this one did."""
        try:
            return _read_reply(self.client.post(self.path, body=body, cast_to=bytes)), False
        except openai.APITimeoutError:
            return Failure("timed out; raise --timeout or lower --concurrency"), False
        except openai.APIConnectionError as error:
            cause = f"no connection ({self._quote(error.__cause__)}); check that the server is up"
            return Failure(cause), not self.answered
        except openai.APIStatusError as error:
            return self._explain(error)

    def _explain(self, error: openai.APIStatusError) -> tuple[Failure, bool]:
        status = error.status_code
        if status == 401:  # its message may quote part of the key
            return Failure(f"HTTP 401; put the server's key in {KEY_VARIABLE}"), True
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        cause = f"HTTP {status} ({self._quote(said)})" if said else f"HTTP {status}"
        if status in (404, 405) or status < 400:
            return Failure(f"{cause}; check --model, and --endpoint, which often ends in /v1"), True
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            return Failure(f"{cause}; check the account's credit"), True
        if status == 429:
            return Failure(f"{cause}; lower --concurrency or raise --retries"), False
        return Failure(cause), False

    def _quote(self, said: object) -> str:
        """A server's words as one short, printable line without the key."""
        text = str(said).replace(self.key, "[key]") if self.key else str(said)
        return "".join(c if c.isprintable() else " " for c in text[:MAX_MESSAGE]).strip()


def _read_reply(raw: bytes) -> Reply:
    try:
        choice = json.loads(raw)["choices"][0]
        message = choice.get("message") or {}
        text = choice.get("text", message.get("content") or message.get("refusal"))
        if text is None:
            text = message["content"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return EMPTY
    ending = choice.get("finish_reason")
    if ending in ("content_filter", "abort", "error"):
        return Failure(f"the server broke off its answer ({ending})")
    if ending == "length" and not text:
        return Failure("no answer within the token limit; raise it with --extra-body")
    # A model that chose to stop at once did answer, wrongly. Anything else empty is no answer.
    return text if isinstance(text, str) and (text or ending == "stop") else EMPTY


def _read_key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", key):  # else the HTTP library's error would print it
        raise HebspaceError(f"{KEY_VARIABLE} holds characters that no key has; set it again")
    return key


def _check_url(url: str, *, has_key: bool) -> None:
    """The messages leave the URL out, since a wrong one may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", url):
        raise HebspaceError("--endpoint is not a URL; give one like http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query:
        raise HebspaceError(f"--endpoint takes no password or query; put the key in {KEY_VARIABLE}")
    if has_key and parts.scheme == "http" and parts.hostname not in LOOPBACK:
        raise HebspaceError(
            f"--endpoint would send the key unencrypted; use https or a tunnel to localhost, "
            f"or unset {KEY_VARIABLE}"
        )
