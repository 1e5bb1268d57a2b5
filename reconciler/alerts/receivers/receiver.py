"""Defines what a receiver does, and how a delivery fails."""

from typing import Protocol

from reconciler.model.alerts import Message


class Undelivered(Exception):
    """A failed delivery. Its text is shown, so it quotes no URL, reply or other exception."""

    def __init__(self, reason: str, retry_after: float = 0, for_its_content: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        # The receiver works, but objects to this message.
        self.for_its_content = for_its_content


class Receiver(Protocol):
    def send(self, message: Message) -> None:
        """Makes one attempt. Raises Undelivered."""


def attempt(receiver: Receiver, message: Message) -> Undelivered | None:
    try:
        receiver.send(message)
    except Undelivered as failure:
        return failure
    except Exception as error:
        return Undelivered(f"sending raised {type(error).__name__}")
    return None
