"""A sentence with its topic, so that a report can choose among sentences without reading them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self


class Topic(StrEnum):
    OTHER = "other"
    LOOSER_POLICY = "looser policy"
    UNDECIDED = "undecided"
    """It says that one part of the audit is inconclusive, and not why."""
    CRITERION = "criterion"
    """It is about singling out, linkability or inference, as a line of the first page is."""
    TOO_FEW_PEOPLE = "too few people"
    MORE_EVIDENCE = "more evidence"
    """It asks for another audit of the same table, with more refits or more rows attacked."""
    REPAIR = "repair"
    FILE = "file"
    """It says that the result can be filed."""
    LEAVE_OUT = "leave out"
    """It offers to leave columns out of the audit."""


@dataclass(frozen=True)
class Message:
    text: str
    topic: Topic = Topic.OTHER

    def after(self, lead: str) -> "Message":
        return Message(lead + self.text, self.topic)


class Account(NamedTuple):
    """Why a verdict was given, and what to do next."""

    why: list[Message]
    next_steps: list[Message]

    @classmethod
    def of(cls, why: Iterable[Message | str], next_steps: Iterable[Message | str]) -> Self:
        """Take each sentence once. A plain string is on no particular topic."""
        return cls(_typed(why), _typed(next_steps))


def _typed(sentences: Iterable[Message | str]) -> list[Message]:
    return [
        *dict.fromkeys(each if isinstance(each, Message) else Message(each) for each in sentences)
    ]


def without(messages: Iterable[Message], *topics: Topic) -> list[Message]:
    return [message for message in messages if message.topic not in topics]


def agreeing(steps: Sequence[Message], *, is_leak: bool) -> list[Message]:
    """Return the steps without those that a weightier one contradicts.

    A table that leaks or is to be repaired is not audited further as it is, nor with fewer
    columns, and a result is filed only if nothing else is left to do.
    """
    repairs = [step for step in steps if step.topic is Topic.REPAIR]
    dropped = [Topic.TOO_FEW_PEOPLE, Topic.MORE_EVIDENCE] if is_leak or repairs else []
    dropped += [Topic.LEAVE_OUT] if is_leak else []
    dropped += [Topic.FILE] if without(steps, Topic.FILE) else []
    kept = (s for s in without(steps, *dropped) if s.topic is not Topic.REPAIR or s == repairs[0])
    return [*dict.fromkeys(kept)]


def texts(messages: Iterable[Message]) -> list[str]:
    return [message.text for message in messages]
