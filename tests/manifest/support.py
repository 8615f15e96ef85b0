from pathlib import Path

import pytest

from retether.manifest.parse import ManifestError, parse

ROOT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parent / "fixtures"
VERSION_1 = (FIXTURES / "version-1.yaml").read_text(encoding="utf-8")

HEAD = "version: 1\nmode: enforce\n"
INSTANCE = "i-0123456789abcdef0"
FUNCTION = "arn:aws:lambda:eu-west-1:012345678901:function:resize:live"
ELB = "arn:aws:elasticloadbalancing:eu-west-1:012345678901"
BALANCER = f"{ELB}:loadbalancer/app/api/50dc6c495c0c9188"
WAF_ARN = f"{ELB}:targetgroup/waf/73e2d6bc24d8a067"


def read(text):
    return parse(text if isinstance(text, bytes) else text.encode(), "m.yaml")


def problems(text):
    with pytest.raises(ManifestError) as raised:
        read(text)
    return raised.value.problems


def groups(*entries, key="target_groups"):
    """A manifest whose first entry starts at line 4, column 3."""
    return f"{HEAD}{key}:\n" + "".join(f"- {entry}\n" for entry in entries)
