"""The function that takes repairs back, as the worker sees it."""

import msgspec

from retether.aws.session import Aws
from retether.core.model.links import Group


class TakeBackFunction:
    def __init__(self, aws: Aws, name: str) -> None:
        self._aws = aws
        self._name = name

    def prompt(self, group: Group) -> None:
        """It is told only where to look, and works out for itself what to remove."""
        payload = msgspec.json.encode(group)
        self._aws.lambda_.invoke(FunctionName=self._name, InvocationType="Event", Payload=payload)
