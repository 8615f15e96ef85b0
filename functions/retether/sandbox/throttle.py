"""The token buckets that AWS documents for Elastic Load Balancing."""

from retether.sandbox.calls import Call, Fault

# Burst, and refill per second.
_BUCKETS = {"all": (40, 10), "describe": (40, 10), "register": (20, 4), "other": (20, 3)}


class Throttle:
    def __init__(self) -> None:
        self._levels: dict[tuple[str, str, str, str], tuple[float, float]] = {}

    def admit(self, call: Call) -> None:
        # AWS's own services draw on buckets of their own.
        if call.service not in ("elb", "elbv2") or call.actor.invoked_by:
            return
        left = {}
        for bucket in ("all", _bucket(call)):
            burst, refill = _BUCKETS[bucket]
            key = (call.actor.account, call.region, call.service, bucket)
            tokens, at = self._levels.get(key, (burst, call.at))
            now = max(at, call.at)
            left[key] = (min(burst, tokens + (now - at) * refill) - 1, now)
        # Epoch seconds are too coarse as floats for a client at exactly the limit to pass.
        if any(tokens < -1e-3 for tokens, _ in left.values()):
            raise Fault("ThrottlingException", 400, "Rate exceeded")
        self._levels |= left


def _bucket(call: Call) -> str:
    if not call.writes:
        return "describe"
    return "register" if call.operation.startswith(("Register", "Deregister")) else "other"
