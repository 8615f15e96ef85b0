"""Corrections that must reach inside moto or botocore. They last as long as the sandbox."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from random import Random
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from botocore.retries.standard import ExponentialBackoff
from moto.core.base_backend import BackendDict
from moto.core.model_instances import reset_model_data
from moto.ec2.models import ec2_backends
from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.instances import Instance
from moto.events.models import EventPattern
from moto.moto_api._internal import mock_random
from moto.s3.models import S3Backend, s3_backends
from moto.sqs.models import SQSBackend

from retether.clock import Clock
from retether.sandbox.calls import Json
from retether.sandbox.clock import ManualClock
from retether.sandbox.corrections.shortcuts import shortcuts

ObjectListener = Callable[[Any, str, Json], None]
"""Told of an S3 bucket, the event's detail type, and the object."""


@contextmanager
def corrected_moto(clock: Clock, seed: int, on_object: ObjectListener) -> Iterator[None]:
    """An empty moto with the patches on. Afterwards it is empty and unpatched."""
    patches = [
        *shortcuts(),
        *_follow_the_clock(clock, seed),
        *_announce_objects(on_object),
        _never_long_poll(),
        _match_inside_arrays(),
        _filter_interfaces_by_any_address(),
        *_end_instances(clock),
    ]
    with ExitStack() as stack:
        for each in patches:
            stack.enter_context(each)
        stack.callback(_empty_moto)
        _empty_moto()
        stack.callback(mock_random.seed)
        mock_random.seed(seed)
        yield


def _empty_moto() -> None:
    # BackendDict.reset() would leave behind an EC2 backend, made before the seed is set.
    for account in list(s3_backends.values()):
        account.reset()  # closes the objects' files
    for backends in BackendDict._instances:  # type: ignore[misc]
        backends.clear()
    ec2_backends.clear()  # in case something else did call it
    reset_model_data()


def _follow_the_clock(clock: Clock, seed: int) -> Iterator[Any]:
    def utcnow() -> datetime:
        return datetime.fromtimestamp(clock.now(), UTC).replace(tzinfo=None)

    for module in ("core.utils", "s3.models", "cloudtrail.models", "ec2.models.instances"):
        yield patch(f"moto.{module}.utcnow", utcnow)
    if isinstance(clock, ManualClock):
        yield patch("botocore.endpoint.time", SimpleNamespace(sleep=clock.advance))
        seeded = partial(ExponentialBackoff, random=Random(seed).random)
        yield patch("botocore.retries.standard.ExponentialBackoff", seeded)


def _announce_objects(on_object: ObjectListener) -> Iterator[Any]:
    """moto has no event for a deletion, and sends the others around the sandbox's bus."""
    delete = S3Backend.delete_object

    def created(account: str, bucket: Any, event_name: str, key: Any) -> None:
        if "ObjectCreated" in event_name:
            found = {"key": key.name, "size": key.size, "etag": key.etag.strip('"')}
            on_object(bucket, "Object Created", found | {"version-id": key.version_id})

    def delete_object(self: Any, bucket_name: str, key_name: str, *args: Any, **kwargs: Any) -> Any:
        result = delete(self, bucket_name, key_name, *args, **kwargs)
        bucket = self.get_bucket(bucket_name)
        if getattr(bucket.notification_configuration, "event_bridge", None) is not None:
            on_object(bucket, "Object Deleted", {"key": key_name})
        return result

    yield patch("moto.s3.notifications._send_event_bridge_message", created)
    yield patch.object(S3Backend, "delete_object", delete_object)


def _never_long_poll() -> Any:
    """A wait would hold the gateway's lock, so nothing could arrive to end it."""
    receive = SQSBackend.receive_message

    def receive_message(self: Any, queue: str, count: int, _: int, *rest: Any) -> Any:
        return receive(self, queue, count, 0, *rest)

    return patch.object(SQSBackend, "receive_message", receive_message)


def _match_inside_arrays() -> Any:
    def leaves(node: Any, path: str) -> Iterator[tuple[str, Any]]:
        if isinstance(node, dict):
            for key, value in node.items():
                yield from leaves(value, f"{path}.{key}" if path else key)
        elif isinstance(node, list):
            for item in node:
                yield from leaves(item, path)
        else:
            yield path, node

    def matches_event(self: Any, event: Json) -> bool:
        flat: dict[str, list[Any]] = {}
        for path, value in leaves(event, ""):
            flat.setdefault(path, []).append(value)
        return bool(self._pattern and self._does_event_match(flat, self._pattern))

    return patch.object(EventPattern, "matches_event", matches_event)


def _filter_interfaces_by_any_address() -> Any:
    others = NetworkInterface.get_filter_value

    def get_filter_value(self: Any, name: str, method_name: str | None = None) -> Any:
        match name:
            case "addresses.private-ip-address":
                return [each["PrivateIpAddress"] for each in self.private_ip_addresses]
            case "ipv6-addresses.ipv6-address":
                return list(self.ipv6_addresses)
            case "status":
                return self.status
        return others(self, name, method_name)

    return patch.object(NetworkInterface, "get_filter_value", get_filter_value)


def _end_instances(clock: Clock) -> Iterator[Any]:
    """Note when an instance stopped, for stale reads, and free a terminated one's addresses."""
    stop, terminate = Instance.stop, Instance.terminate

    def noting_the_time(end: Callable[[Any], Any], self: Any) -> Any:
        if self.is_running():
            self.ran_until = clock.now()
        return end(self)

    def terminate_and_release(self: Any) -> Any:
        previous = noting_the_time(terminate, self)
        for index, interface in self.nics.items():
            interface.instance, interface.attachment_id, interface.status = None, None, "available"
            if index == 0:
                self.ec2_backend.enis.pop(interface.id, None)
        return previous

    yield patch.object(Instance, "stop", lambda self: noting_the_time(stop, self))
    yield patch.object(Instance, "terminate", terminate_and_release)
