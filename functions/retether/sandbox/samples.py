"""A synthetic fleet with every kind of group in it."""

from itertools import cycle

from retether.sandbox.actors import ECS, KUBERNETES
from retether.sandbox.fleet import Fleet
from retether.sandbox.options import ACCOUNT, REGION

_KINDS = (
    *("asg", "instance", "ip", "classic", "lambda", "asg", "ecs", "asg", "kubernetes", "asg"),
    *("instance", "asg", "ip", "asg", "classic", "asg", "instance", "asg", "ip", "asg"),
)
_OWNERS = {
    "ecs": (ECS, {"AmazonECSManaged": "true"}),
    "kubernetes": (KUBERNETES, {"elbv2.k8s.aws/cluster": "main", "ingress.k8s.aws/stack": "web"}),
}


def build_mixed(fleet: Fleet, count: int) -> dict[str, str]:
    kinds = {f"{kind}-{n:04}": kind for n, kind in zip(range(count), cycle(_KINDS), strict=False)}
    for name, kind in kinds.items():
        match kind:
            case "asg":
                fleet.target_group(name)
                fleet.asg(f"{name}-fleet", groups=[name])
            case "classic":
                fleet.classic(name)
                fleet.asg(f"{name}-fleet", groups=[name])
            case "instance":
                fleet.target_group(name)
                fleet.register(name, *fleet.instances(2))
            case "ip":
                fleet.target_group(name, target_type="ip")
                fleet.register(name, fleet.address(), fleet.address())
            case "lambda":
                fleet.target_group(name, target_type="lambda")
                fleet.register(name, f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{name}")
            case _:
                owner, tags = _OWNERS[kind]
                listed = [{"Key": key, "Value": value} for key, value in tags.items()]
                fleet.target_group(name, target_type="ip", Tags=listed)
                fleet.register(name, fleet.address(), fleet.address(), by=owner)
    return kinds
