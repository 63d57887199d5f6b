"""Asking an OpenAI-compatible endpoint for one reply, and what to do when it refuses.

This is plain HTTP, because OpenAI's client adds headers from the environment for any host.
"""

import re
import ssl
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx2

from tableleak.errors import InputError
from tableleak.generators.endpoints import Endpoint

_TRIES = 5
_LONGEST_WAIT = 600
_FEWEST_TOKENS = 256
_LIMITS = ("max_tokens", "max_completion_tokens")
_ADVICE = {
    401: "Put its key in {key}.",
    403: "Check the key in {key}, and that it may use this model.",
    404: "Check the model's name, and the endpoint's path, which usually ends in /v1.",
    413: "The request is too large for it: lower --batch-size or --max-tokens.",
}
_FILTERED = "The endpoint's content filter blocked the prompt or the reply. Choose another model."
# What a refusal is about, by the first pattern that its code and parameter, or else its text, has.
_CAUSES = {
    "quota": "insufficient_quota|billing_hard_limit_reached",
    "filter": "content_filter|content_policy",
    "reply": "json_validate_failed",
    "limit": r"max_(completion_|new_)?tokens|in the completion",
    "prompt": r"context[ _](length|size|window)|too long",
    "format": "response_format|json_schema|json_object",
    "temperature": "temperature",
    "model": r"^\W*model\W*$|model_not_found",
}
_FINAL = {
    "quota": "The endpoint says that your quota is used up.",
    "filter": _FILTERED,
    "limit": "The endpoint rejects the limit on a reply's tokens. Lower --max-tokens.",
    "prompt": "The prompt is too long for the model: lower --batch-size.",
    "format": "The endpoint rejects every response_format, and a request without one.",
    "temperature": "The endpoint rejects the temperature. Some models take only --temperature 1.",
    "model": "The endpoint rejects the model. Check its name.",
}


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut_off: bool = False
    fault: str | None = None
    """Why there is no text, where asking again may help."""


class Chat:
    """The server's own messages are never repeated, since they may quote the rows.

    What a server turns out not to take is remembered, and not sent to it again.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        model: str,
        temperature: float,
        timeout: float,
        max_tokens: int | None,
    ) -> None:
        endpoint.headers()  # a fault in the address or the key should not wait for a request
        self.endpoint, self.model, self.timeout = endpoint, model, timeout
        self.temperature: float | None = temperature
        self.max_tokens = max_tokens
        self._limit_name, self._most_tokens = _LIMITS[0], 2**17
        self._refused_formats: set[str] = set()

    def ask(self, prompt: list[Any], shape: dict[str, Any] | None, tokens: int) -> Reply:
        """Ask for JSON, by the schema `shape` if there is one, in about `tokens` at most."""
        strict = {"name": "table", "strict": True, "schema": shape}
        formats: list[dict[str, Any]] = [{"type": "json_schema", "json_schema": strict}]
        formats = [*formats[: bool(shape)], {"type": "json_object"}]
        refused = set(self._refused_formats)
        while True:
            form = next((each for each in formats if each["type"] not in refused), None)
            limit = self.max_tokens or min(tokens, self._most_tokens)
            request = {"model": self.model, "messages": prompt, self._limit_name: limit}
            request |= {"temperature": self.temperature, "response_format": form}
            response = self._post({k: v for k, v in request.items() if v is not None})
            if response.is_success:
                self._refused_formats = refused
                return _first_choice(response)
            cause, text = _cause(response)
            if cause == "reply":
                return Reply("", fault="the endpoint found the model's JSON invalid")
            if cause in ("format", None) and form:
                refused.add(form["type"])
            elif cause == "temperature" and self.temperature == 1:  # the protocol's own default
                self.temperature = None
            elif cause == "limit" and self._limit_name == _LIMITS[0] and _is_unknown(text):
                self._limit_name = _LIMITS[1]
            elif cause == "limit" and not self.max_tokens and not _is_unknown(text):
                if limit <= _FEWEST_TOKENS:
                    raise InputError(_FINAL["prompt"])
                self._most_tokens = limit // 2
            else:
                raise InputError(
                    _FINAL.get(cause or "")
                    or f"The endpoint rejects the request with status {response.status_code}, for "
                    "a reason that tableleak does not know. The server's log may tell."
                )

    def _post(self, request: dict[str, Any]) -> httpx2.Response:
        """Return a success or a refusal of the request itself. Passing faults are tried again."""
        for failures in range(_TRIES):
            try:
                response = self._send(request)
            except (httpx2.RequestError, httpx2.InvalidURL):
                fault, wait = "The endpoint cannot be reached, or it took too long to answer.", None
            else:
                status, wait = response.status_code, _retry_after(response.headers)
                if response.is_success or status in (400, 422):
                    return response
                cause = "quota" if status == 402 else _cause(response)[0]
                if cause in ("quota", "filter"):
                    raise InputError(_FINAL[cause])
                advice = _ADVICE.get(status, "").format(key=self.endpoint.key_variable)
                fault = f"The endpoint answered with status {status}. {advice}".strip()
                if status not in (408, 409, 429) and status < 500:
                    raise InputError(fault)
            if wait is not None and wait > _LONGEST_WAIT:
                raise InputError(f"The endpoint asks for a wait of {wait:,.0f} s. Try again then.")
            if failures + 1 < _TRIES:
                time.sleep(2.0**failures if wait is None else wait)
        raise InputError(f"{fault} It was tried {_TRIES} times.")

    def _send(self, request: dict[str, Any]) -> httpx2.Response:
        base = httpx2.URL(self.endpoint.url)
        url = base.copy_with(path=base.path.rstrip("/") + "/chat/completions")
        # A client with a transport of its own takes no proxy from the environment.
        direct = None if self.endpoint.may_use_proxy else httpx2.HTTPTransport(verify=_trust())
        with httpx2.Client(
            transport=direct, verify=_trust(), timeout=self.timeout, follow_redirects=False
        ) as client:
            return client.post(url, json=request, headers=self.endpoint.headers())


@cache
def _trust() -> ssl.SSLContext:
    """Return the certificates to trust, which are too slow to load for each request."""
    return httpx2.create_ssl_context()


def _cause(response: httpx2.Response) -> tuple[str | None, str]:
    """Return which of `_CAUSES` a refusal is about, and its text."""
    try:
        body = response.json()
        error = body[0] if isinstance(body, list) else body
        error = error.get("error") or error.get("detail") or error
        error = error[0] if isinstance(error, list) else error
        error = {"message": error} if isinstance(error, str) else {**error}
    except (ValueError, LookupError, TypeError, AttributeError):
        error = {"message": response.text}
    # The message comes last, since a column's name in it may look like one of ours.
    parts = [
        str(error.get(key) or "") for key in ("code", "type", "param", "loc", "message", "msg")
    ]
    found = (c for part in parts for c, words in _CAUSES.items() if re.search(words, part, re.I))
    cause, text = next(found, None), " ".join(parts)
    is_shared = cause == "prompt" and re.search(_CAUSES["limit"], text)  # one context holds both
    return "limit" if is_shared else cause, text


def _is_unknown(refusal: str) -> bool:
    """Tell a parameter that a server does not take from a value that is too large for it."""
    return bool(
        re.search("(?i)unsupported.param|not supported|unrecognized|unknown|extra", refusal)
    )


def _first_choice(response: httpx2.Response) -> Reply:
    try:
        choice = response.json()["choices"][0]
        finish, message = choice.get("finish_reason"), choice.get("message") or {}
        content, is_refusal = message.get("content") or "", message.get("refusal")
        if isinstance(content, list):  # in parts, of which some may be reasoning
            is_refusal = is_refusal or any(part["type"] == "refusal" for part in content)
            content = "".join(part["text"] for part in content if part["type"] == "text")
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reply("", fault="the endpoint's answer was no chat completion")
    if finish == "content_filter":
        raise InputError(_FILTERED)
    if is_refusal or finish == "refusal":
        raise InputError("The model refused to write such rows. Choose another model.")
    return Reply(str(content), finish == "length")


def _retry_after(headers: httpx2.Headers) -> float | None:
    """The header holds either seconds or a date."""
    text = headers.get("retry-after", "")
    for seconds in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            return max(0.0, float(seconds(text)))
        except ValueError:
            continue
    return None
