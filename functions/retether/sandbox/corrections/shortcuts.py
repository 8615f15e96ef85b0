"""Patches that keep moto's cost per call from growing with the fleet."""

from collections.abc import Iterator
from copy import copy
from functools import cache
from typing import Any
from unittest.mock import patch

from moto.core.base_backend import AccountSpecificBackend
from moto.core.utils import method_names_from_class
from moto.ec2.exceptions import InvalidInstanceIdError
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.elastic_block_store import EBSBackend
from moto.ec2.models.instance_types import InstanceTypeOfferingBackend
from moto.ec2.models.instances import Instance, InstanceBackend
from moto.ec2.utils import filter_reservations

from retether.sandbox.sessions import bare_session

_method_names = cache(method_names_from_class)


def shortcuts() -> Iterator[Any]:
    yield patch("moto.core.responses.method_names_from_class", _method_names)
    yield patch.object(AccountSpecificBackend, "_generate_regions", staticmethod(_regions))
    # Keeps moto's few dozen standard images, and drops the thousand that it adds for a Region.
    yield patch("moto.ec2.models.amis.load_resource", lambda _: [])
    # Each launch searches every instance type on offer, and then ignores the result.
    yield patch("moto.ec2.models.instances.InstanceTypeOfferingBackend", _AnyInstanceType)
    yield patch.object(TaggedEC2Resource, "get_tags", _own_tags)
    yield _index_volumes()
    yield from _index_instances()


@cache
def _regions(service: str) -> list[str]:
    return list(bare_session().get_available_regions(service))


class _AnyInstanceType(InstanceTypeOfferingBackend):
    def matches_filters(self, *_: Any) -> bool:
        return True


def _own_tags(self: Any) -> list[dict[str, str]]:
    tags = self.ec2_backend.tags.get(self.id, {})
    return [{"resource_id": self.id, "key": key, "value": value} for key, value in tags.items()]


def _index_volumes() -> Any:
    search = EBSBackend.describe_volumes

    def describe_volumes(self: Any, volume_ids: Any = None, filters: Any = None) -> Any:
        if volume_ids and not filters and all(each in self.volumes for each in volume_ids):
            return [self.volumes[each] for each in volume_ids]
        return search(self, volume_ids, filters)

    return patch.object(EBSBackend, "describe_volumes", describe_volumes)


def _index_instances() -> Iterator[Any]:
    create, search = Instance.__init__, InstanceBackend.describe_instances

    def index(backend: Any) -> dict[str, Any]:
        return vars(backend).setdefault("instances_by_id", {})  # type: ignore[no-any-return]

    def create_and_index(self: Any, backend: Any, *args: Any, **kwargs: Any) -> None:
        create(self, backend, *args, **kwargs)
        self.reservation = next(reversed(backend.reservations.values()))
        index(backend)[self.id] = self

    def get_instance(self: Any, instance_id: str) -> Any:
        if instance_id not in index(self):
            raise InvalidInstanceIdError(instance_id)
        return index(self)[instance_id]

    def get_many(self: Any, instance_ids: list[str], filters: Any = None) -> Any:
        found = [get_instance(self, each) for each in instance_ids]
        return [instance for instance in found if instance.applies(filters)]

    def reservations(self: Any, instance_ids: list[str], filters: Any = None) -> Any:
        found: dict[str, Any] = {}
        for instance in (get_instance(self, each) for each in dict.fromkeys(instance_ids)):
            if instance.reservation.id not in found:
                found[instance.reservation.id] = copy(instance.reservation)
                found[instance.reservation.id].instances = []
            found[instance.reservation.id].instances.append(instance)
        return filter_reservations(list(found.values()), filters or {})

    def describe_instances(self: Any, filters: Any = None) -> Any:
        asked = (filters or {}).get("instance-id")
        if not asked or any("*" in each or "?" in each for each in asked):
            return search(self, filters)
        return reservations(self, [each for each in asked if each in index(self)], filters)

    yield patch.object(Instance, "__init__", create_and_index)
    yield patch.multiple(
        InstanceBackend,
        get_instance=get_instance,
        get_instance_by_id=lambda self, instance_id: index(self).get(instance_id),
        get_multi_instances_by_id=get_many,
        get_reservations_by_instance_ids=reservations,
        describe_instances=describe_instances,
    )
