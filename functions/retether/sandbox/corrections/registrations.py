"""Registering, draining and health, which work alike in both kinds of group."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from retether.sandbox.calls import Json, refusal
from retether.sandbox.corrections.region import Region, Registration, TargetKey, is_classic
from retether.sandbox.options import DuringDrain


def listed(region: Region, group: str, lag: float = 0) -> dict[TargetKey, Registration]:
    """The targets that are registered or still draining."""
    moment = region.clock.now() - lag
    return {
        key: target
        for key, target in region.targets.get(group, lag).items()
        if target.drained_at is None or target.drained_at > moment
    }


def register(
    region: Region, group: str, wanted: Mapping[TargetKey, Json], during_drain: str
) -> None:
    targets = listed(region, group)
    for key, details in wanted.items():
        known = targets.get(key)
        if known and known.draining and during_drain == DuringDrain.FAILS:
            code = "InvalidInstance" if is_classic(group) else "InvalidTarget"
            raise refusal(f"The target '{key[0]}' is being deregistered", code)
        if not known or (known.draining and during_drain == DuringDrain.WORKS):
            targets[key] = Registration(region.clock.now(), details)
    region.targets.put(group, targets)


def deregister(region: Region, group: str, keys: Iterable[TargetKey]) -> None:
    """Start the drain. A target that is absent, or draining already, is no error."""
    targets = listed(region, group)
    drained_at = region.clock.now() + drain_seconds(region, group)
    for key in keys:
        if key in targets and not targets[key].draining:
            targets[key] = replace(targets[key], drained_at=drained_at)
    region.targets.put(group, targets)


def drain_seconds(region: Region, group: str) -> float:
    found = region.group(group)
    if found is None or getattr(found, "target_type", None) == "lambda":
        return 0
    if region.options.drain_seconds is not None:
        return region.options.drain_seconds
    if is_classic(group):
        setting = found.attributes["connection_draining"]
        return float(setting.get("Timeout", 300)) if setting.get("Enabled") else 0
    return float(found.attributes["deregistration_delay.timeout_seconds"])


def condition(
    region: Region, group: str, key: TargetKey, target: Registration, lag: float = 0
) -> str:
    """A health state, except that `stopped` stands for an instance that is not running."""
    if target.draining:
        return "draining"
    if key[0].startswith("i-") and not is_running(region, key[0], lag):
        return "stopped"
    if target.health:
        return target.health
    if not is_classic(group) and not region.group(group).load_balancer_arns:
        return "unused"
    checked_at = target.since + region.options.healthy_after_seconds
    return "healthy" if checked_at <= region.clock.now() - lag else "initial"


def is_running(region: Region, instance_id: str, lag: float = 0) -> bool:
    instance = region.ec2.get_instance_by_id(instance_id)
    if instance is None:
        return False
    return bool(instance.is_running() or instance.ran_until > region.clock.now() - lag)


def default_port(region: Region, group: str) -> int | None:
    port = None if is_classic(group) else region.group(group).port
    return int(port) if port else None
