"""Evaluates the template's alarms once a minute, over what the sandbox has emitted."""

import operator

from tests.stack.support import of_type

_STATISTICS = {"Maximum": max, "Minimum": min, "SampleCount": len, "Sum": sum}
_COMPARISONS = {"GreaterThanOrEqualToThreshold": operator.ge, "LessThanThreshold": operator.lt}
_MISSING_DATA_BREACHES = {"breaching": True, "notBreaching": False, "ignore": None}


def alarms_of(box):
    """By name, less the stack's."""
    alarms = of_type(box, "AWS::CloudWatch::Alarm").values()
    return {alarm["AlarmName"].removeprefix("retether-"): alarm for alarm in alarms}


def metric_of(alarm):
    dimensions = {each["Name"]: each["Value"] for each in alarm["Dimensions"]}
    return alarm["Namespace"], alarm["MetricName"], dimensions


class CloudWatch:
    def __init__(self, box):
        self.ringing = set()
        self._box = box
        self._created = box.clock.now()
        self._queue_metrics = []

    def watch(self, minutes):
        """Let time pass, and give every alarm that rang at some point in it."""
        box, rang = self._box, set()
        queue = {"QueueName": box.resources["DeadLetterQueue"].name}
        depth = ("AWS/SQS", "ApproximateNumberOfMessagesVisible", queue)
        for _ in range(minutes):
            box.run(60)
            self._queue_metrics.append((depth, box.clock.now(), len(box.dead_letters())))
            self.ringing = {
                name for name, each in alarms_of(box).items() if self._rings(name, each)
            }
            rang |= self.ringing
        return rang

    def _rings(self, name, alarm):
        now, period = self._box.clock.now(), alarm["Period"]
        warm_up = alarm.get("WarmUpConfiguration", {}).get("WarmUpPeriodDurationInMinutes", 0)
        if now < self._created + 60 * warm_up:
            return False
        ends = (now - period * index for index in range(alarm["EvaluationPeriods"]))
        breaches = {self._breaches(alarm, end - period, end) for end in ends}
        return False not in breaches and (None not in breaches or name in self.ringing)

    def _breaches(self, alarm, start, end):
        emitted = (((m.namespace, m.name, m.dimensions), m.at, m.value) for m in self._box.metrics)
        errors = (
            (
                ("AWS/Lambda", "Errors", {"FunctionName": self._box.resources[each.function].name}),
                each.at,
                1,
            )
            for each in self._box.invocations
            if each.error
        )
        values = [
            value
            for metric, at, value in (*emitted, *errors, *self._queue_metrics)
            if metric == metric_of(alarm) and start < at <= end
        ]
        if not values:
            return _MISSING_DATA_BREACHES[alarm["TreatMissingData"]]
        statistic = _STATISTICS[alarm["Statistic"]](values)
        return _COMPARISONS[alarm["ComparisonOperator"]](statistic, alarm["Threshold"])
