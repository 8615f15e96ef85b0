"""The topic that alerts go to."""

import json

from retether.aws.session import Aws
from retether.core.alerts.alert import Alert
from retether.core.text import printable


class AlertTopic:
    def __init__(self, aws: Aws, arn: str) -> None:
        self._aws = aws
        self._arn = arn

    def publish(self, alert: Alert) -> None:
        """Email gets plain text. Every other subscriber gets the JSON that Amazon Q reads."""
        attributes = {
            "severity": ("String", str(alert.severity)),
            "owner": ("String.Array", json.dumps(alert.owners) if alert.owners else ""),
            "group": ("String", printable(alert.group)),
        }
        self._aws.sns.publish(
            TopicArn=self._arn,
            Subject=alert.subject(),
            MessageStructure="json",
            Message=json.dumps({"default": alert.as_chat(), "email": alert.as_email()}),
            MessageAttributes={
                name: {"DataType": kind, "StringValue": value}
                for name, (kind, value) in attributes.items()
                if value
            },
        )
