"""The token buckets that AWS documents for ELB and CloudTrail, and a guess at Auto Scaling's."""

from retether.sandbox.calls import ApiRequest, Fault

# Burst, and refill per second.
_ELB_BUCKETS = {"all": (40, 10), "describe": (40, 10), "register": (20, 4), "other": (20, 3)}


class Throttle:
    def __init__(self, asg_calls_per_second: float) -> None:
        self._auto_scaling_bucket = (4 * asg_calls_per_second, asg_calls_per_second)
        self._levels: dict[tuple[str, str, str, str], tuple[float, float]] = {}

    def admit(self, call: ApiRequest) -> None:
        left = {}
        for bucket, (burst, refill) in self._buckets(call).items():
            key = (call.actor.account, call.region, call.service, bucket)
            tokens, at = self._levels.get(key, (burst, call.at))
            now = max(at, call.at)
            left[key] = (min(burst, tokens + (now - at) * refill) - 1, now)
        # Epoch seconds are too coarse as floats for a client at exactly the limit to pass.
        if any(tokens < -1e-3 for tokens, _ in left.values()):
            code = "Throttling" if call.service == "autoscaling" else "ThrottlingException"
            raise Fault(code, 400, "Rate exceeded")
        self._levels |= left

    def _buckets(self, call: ApiRequest) -> dict[str, tuple[float, float]]:
        if call.actor.invoked_by:
            return {}  # AWS's own services draw on buckets of their own.
        if call.service in ("elb", "elbv2"):
            return {name: _ELB_BUCKETS[name] for name in ("all", _elb_bucket(call))}
        if call.operation == "LookupEvents":
            return {"history": (2, 2)}
        return {"all": self._auto_scaling_bucket} if call.service == "autoscaling" else {}


def _elb_bucket(call: ApiRequest) -> str:
    if not call.writes:
        return "describe"
    return "register" if call.operation.startswith(("Register", "Deregister")) else "other"
