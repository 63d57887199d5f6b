"""Asking an OpenAI-compatible endpoint for one reply, and what to do when it refuses."""

import os
import time
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import openai

from tableleak.errors import InputError

KEY_VARIABLE = "TABLELEAK_API_KEY"
_TRIES = 5
_LONGEST_WAIT = 600
_OUT_OF_CREDIT = {"insufficient_quota", "billing_hard_limit_reached"}
_ADVICE = {
    400: "The prompt may be too long for the model: lower --batch-size.",
    401: f"Put its key in {KEY_VARIABLE}.",
    403: f"Check the key in {KEY_VARIABLE}, and that it may use this model.",
    404: "Check the model's name, and the endpoint's path, which usually ends in /v1.",
    413: "The prompt is too long for it: lower --batch-size.",
}


class Chat:
    """The server's own messages are never repeated, since they may quote the rows."""

    def __init__(self, endpoint: str, model: str, timeout: float) -> None:
        try:
            address = urlsplit(endpoint)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("The endpoint must be an address such as http://localhost:8000/v1.")
        # OpenAI's key goes to OpenAI alone, and the rows go to no host but the one named.
        own_key = os.getenv("OPENAI_API_KEY") if address.hostname == "api.openai.com" else None
        self.client = openai.OpenAI(
            base_url=endpoint,
            api_key=os.getenv(KEY_VARIABLE) or own_key or "none",
            timeout=timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self.model = model
        self._refused_formats = 0

    def ask(self, prompt: list[Any], shape: dict[str, Any], **options: Any) -> tuple[str, bool]:
        """The reply's text, and whether it was cut off. `shape` is the JSON schema to ask for."""
        strict = {"name": "table", "strict": True, "schema": shape}
        formats: list[Any] = [
            {"type": "json_schema", "json_schema": strict},
            {"type": "json_object"},
            openai.omit,
        ]
        failures, refused = 0, self._refused_formats
        while True:
            try:
                reply = self.client.chat.completions.with_raw_response.create(
                    model=self.model, messages=prompt, response_format=formats[refused], **options
                )
                self._refused_formats = refused
                return _first_choice(reply.http_response)
            except openai.APIStatusError as error:
                status, wait = error.status_code, _retry_after(error.response.headers)
                if status in (400, 422) and refused + 1 < len(formats):
                    refused += 1
                    continue
                if status == 402 or _OUT_OF_CREDIT & {error.code, error.type}:
                    raise InputError("The endpoint says that your quota is used up.") from None
                fault = f"The endpoint answered with status {status}. {_ADVICE.get(status, '')}"
                if status not in (408, 409, 429) and status < 500:
                    raise InputError(fault.strip()) from None
            except openai.APIConnectionError:
                fault, wait = "The endpoint cannot be reached, or it took too long to answer.", None
            failures += 1
            if failures == _TRIES:
                raise InputError(f"{fault.strip()} It was tried {_TRIES} times.")
            if wait is not None and wait > _LONGEST_WAIT:
                raise InputError(f"The endpoint asks for a wait of {wait:,.0f} s. Try again then.")
            time.sleep(2.0 ** (failures - 1) if wait is None else wait)


def _first_choice(response: Any) -> tuple[str, bool]:
    try:
        choice = response.json()["choices"][0]
        return str(choice["message"]["content"] or ""), choice.get("finish_reason") == "length"
    except (ValueError, LookupError, TypeError):
        return "", False


def _retry_after(headers: Any) -> float | None:
    """The header holds either seconds or a date."""
    text = headers.get("retry-after", "")
    for seconds in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            return max(0.0, float(seconds(text)))
        except ValueError:
            continue
    return None
