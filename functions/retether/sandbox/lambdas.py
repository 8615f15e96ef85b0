"""The stacks' functions and their triggers, and Lambda's API for them."""

import json
from collections import deque
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any
from urllib.parse import unquote

from retether.clock import Clock
from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.functions import Function, Invocation
from retether.sandbox.gateway import Gateway
from retether.sandbox.options import ACCOUNT, REGION
from retether.sandbox.poller import Poller
from retether.sandbox.telemetry import Telemetry
from retether.sandbox.template import ResolvedStack
from retether.sandbox.wire import Reply

Job = Callable[[], Invocation]


class Lambdas:
    def __init__(self, gateway: Gateway, clock: Clock, telemetry: Telemetry) -> None:
        self.invocations: list[Invocation] = []
        self.functions: dict[str, dict[str, Function]] = {}
        """By stack, then logical id."""
        self._pollers: dict[str, list[Poller]] = {}
        self._by_name: dict[str, Function] = {}
        self._gateway = gateway
        self._clock = clock
        self._telemetry = telemetry
        self._queued: deque[Job] = deque()
        # Each gives None for what is not the stack's, and moto then answers.
        gateway.answers |= {
            ("lambda", "Invoke"): self._invoke,
            ("lambda", "GetFunction"): self._describe_function,
            ("lambda", "GetFunctionConfiguration"): self._describe_function,
            ("lambda", "ListEventSourceMappings"): self._list_mappings,
            ("lambda", "GetEventSourceMapping"): self._update_mapping,
            ("lambda", "UpdateEventSourceMapping"): self._update_mapping,
        }

    @property
    def pollers(self) -> list[Poller]:
        return [poller for of_stack in self._pollers.values() for poller in of_stack]

    def host(self, name: str, stack: ResolvedStack | None) -> None:
        """Replace the functions of the stack of this name. Each starts cold."""
        gateway, clock, invocations = self._gateway, self._clock, self.invocations
        self.functions[name] = {
            resource.logical_id: Function(resource, gateway, clock, self._telemetry, invocations)
            for resource in (stack.of_type("AWS::Lambda::Function") if stack else ())
        }
        self._by_name = {
            key: function
            for of_stack in self.functions.values()
            for function in of_stack.values()
            for key in (function.resource.name, function.resource.arn)
        }
        self._pollers[name] = [
            Poller(
                each, self._by_name[each.properties["FunctionName"]], gateway, clock, invocations
            )
            for each in (stack.of_type("AWS::Lambda::EventSourceMapping") if stack else ())
        ]

    def invoke_later(self, name: str, event: Any) -> None:
        self._queued.append(partial(self._by_name[name].invoke, event))

    @property
    def next_due(self) -> float:
        return 0 if self._queued else min((each.next_due for each in self.pollers), default=inf)

    def take(self) -> Job | None:
        return self._queued.popleft() if self._queued else self.take_batch()

    def take_batch(self) -> Job | None:
        return next(filter(None, (poller.take() for poller in self.pollers)), None)

    def _named(self, call: ApiRequest) -> Function | None:
        if (call.actor.account, call.region) != (ACCOUNT, REGION):
            return None
        name = unquote(call.parameters.get("FunctionName", "")).removesuffix(":$LATEST")
        return self._by_name.get(name)

    def _invoke(self, call: ApiRequest) -> Reply | None:
        if not (function := self._named(call)):
            return None
        try:
            event = json.loads(call.parameters["Payload"] or "{}")
        except ValueError:
            raise refusal("The payload is not JSON.", "InvalidRequestContentException") from None
        match call.parameters.get("InvocationType"):
            case "DryRun":
                return Reply(204, {}, b"")
            case "Event":
                self.invoke_later(function.resource.name, event)
                return Reply(202, {}, b"")
        invocation = function.invoke(event)
        headers, result = {"x-amz-executed-version": "$LATEST"}, invocation.result
        if error := invocation.error:
            headers["x-amz-function-error"] = "Unhandled"
            result = {"errorType": type(error).__name__, "errorMessage": str(error)}
        return Reply(200, headers, json.dumps(result).encode())

    def _describe_function(self, call: ApiRequest) -> Json | None:
        if not (function := self._named(call)):
            return None
        resource = function.resource
        found = resource.properties | {
            "FunctionName": resource.name,
            "FunctionArn": resource.arn,
            "State": "Active",
        }
        return {"Configuration": found} if call.operation == "GetFunction" else found

    def _list_mappings(self, call: ApiRequest) -> Json | None:
        given = call.parameters
        found = [
            _describe_mapping(poller)
            for poller in self.pollers
            if ("FunctionName" not in given or self._named(call) is poller.function)
            and given.get("EventSourceArn") in (None, poller.resource.properties["EventSourceArn"])
        ]
        return {"EventSourceMappings": found} if found else None

    def _update_mapping(self, call: ApiRequest) -> Json | None:
        for poller in self.pollers:
            if poller.resource.physical_id == call.parameters["UUID"]:
                poller.enabled = call.parameters.get("Enabled", poller.enabled)
                return _describe_mapping(poller)
        return None


def _describe_mapping(poller: Poller) -> Json:
    return poller.resource.properties | {
        "UUID": poller.resource.physical_id,
        "FunctionArn": poller.function.resource.arn,
        "State": "Enabled" if poller.enabled else "Disabled",
    }
