"""Collects what the functions say: alerts, metrics and logs."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from retether.sandbox.calls import ApiRequest, Json

LOGGER_NAME = "retether"


@dataclass(frozen=True)
class PublishedAlert:
    at: float
    subject: str | None
    message: str
    """As published: JSON with a text for each protocol if `structure` is "json"."""
    structure: str | None
    attributes: dict[str, str]


@dataclass(frozen=True)
class EmittedMetric:
    at: float
    function: str
    namespace: str
    name: str
    value: float
    unit: str | None
    dimensions: dict[str, str]


class Telemetry:
    def __init__(self) -> None:
        self.alerts: list[PublishedAlert] = []
        self.metrics: list[EmittedMetric] = []
        self.logs: list[Json] = []
        self.topic_arns: set[str] = set()
        """What is published to these is an alert."""
        self._logger = logging.getLogger(LOGGER_NAME)

    def on_call(self, call: ApiRequest, _: Callable[[], Json]) -> None:
        given = call.parameters
        if call.accepted and call.service == "sns" and given.get("TopicArn") in self.topic_arns:
            batch = given.get("PublishBatchRequestEntries", ())
            for entry in [given] if call.operation == "Publish" else batch:
                attributes = entry.get("MessageAttributes", {}).items()
                self.alerts.append(
                    PublishedAlert(
                        call.at,
                        entry.get("Subject"),
                        entry["Message"],
                        entry.get("MessageStructure"),
                        {name: value.get("StringValue") for name, value in attributes},
                    )
                )

    def on_output(self, function: str, at: float, text: str) -> None:
        """Take a function's standard output, in which CloudWatch finds the metrics."""
        for line in map(_structured, text.splitlines()):
            if "_aws" not in line:
                self.logs.append(line)
            for directive in line.get("_aws", {}).get("CloudWatchMetrics", ()):
                self.metrics += _metrics(function, at, line, directive)

    @contextmanager
    def capturing_logs(self) -> Iterator[None]:
        self._logger.addFilter(self._capture)
        try:
            yield
        finally:
            self._logger.removeFilter(self._capture)

    def _capture(self, record: logging.LogRecord) -> bool:
        handlers = self._logger.handlers
        line = handlers[0].format(record) if handlers else record.getMessage()
        self.logs.append({"level": record.levelname} | _structured(line))
        return False


def _structured(line: str) -> Json:
    try:
        value = json.loads(line)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"message": line}


def _metrics(function: str, at: float, line: Json, directive: Json) -> Iterator[EmittedMetric]:
    for metric in directive["Metrics"]:
        name, values = metric["Name"], line[metric["Name"]]
        for keys in directive["Dimensions"] or [[]]:
            dimensions = {key: line[key] for key in keys}
            for value in values if isinstance(values, list) else [values]:
                yield EmittedMetric(
                    at,
                    function,
                    directive["Namespace"],
                    name,
                    value,
                    metric.get("Unit"),
                    dimensions,
                )
