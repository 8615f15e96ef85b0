"""Who makes a call. The user agents are synthetic, in the shape that each tool sends."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from retether.sandbox.options import ACCOUNT


@dataclass(frozen=True)
class Actor:
    name: str
    arn: str
    user_agent: str | None = None
    """Sent in place of boto3's own."""
    invoked_by: str | None = None
    """The AWS service that makes the call."""
    console: bool = False
    function: str | None = None
    """The logical id, for one of the stack's functions."""

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    @cached_property
    def access_key(self) -> str:
        return "SANDBOX" + sha256(repr(self).encode()).hexdigest()[:13].upper()


def assumed_role(role: str, session: str) -> str:
    return f"arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{session}"


def _service(name: str, role: str, session: str) -> Actor:
    principal = f"{name}.amazonaws.com"
    return Actor(name, assumed_role(role, session), principal, invoked_by=principal)


_PERSON = assumed_role("AWSReservedSSO_Admin_0123456789abcdef", "on-call")

TERRAFORM = Actor(
    "terraform",
    assumed_role("terraform", "pipeline"),
    "APN/1.0 HashiCorp/1.0 Terraform/1.15.5 (+https://www.terraform.io) "
    "terraform-provider-aws/6.46.0 (+https://registry.terraform.io/providers/hashicorp/aws) "
    "aws-sdk-go-v2/1.41.0 os/linux lang/go#1.25.0",
)
PULUMI = Actor(
    "pulumi",
    assumed_role("pulumi", "pipeline"),
    "APN/1.0 Pulumi/1.0 Pulumi-Aws/7.12.0 aws-sdk-go-v2/1.41.0 os/linux lang/go#1.25.0",
)
CONSOLE = Actor("console", _PERSON, "AWS Internal", console=True)
AWS_CLI = Actor("aws-cli", _PERSON, "aws-cli/2.31.0 ua/2.1 os/linux lang/python#3.13.7")
_BOTO3 = "Boto3/1.41.0 ua/2.1 os/linux lang/python#3.13.7 Botocore/1.41.0"
BOTO3 = Actor("boto3", _PERSON, _BOTO3)
AGENT = Actor("agent", _PERSON, "aws-mcp.amazonaws.com", invoked_by="aws-mcp.amazonaws.com")
SCRIPT = Actor("script", assumed_role("failover", "follow-dns"), _BOTO3)
ANSIBLE = Actor(
    "ansible",
    assumed_role("ansible", "playbook"),
    "Boto3/1.41.0 ua/2.1 os/linux Botocore/1.41.0 APN/1.0 Ansible/2.19.0 amazon.aws/10.1.0",
)
KUBERNETES = Actor(
    "kubernetes",
    assumed_role("aws-load-balancer-controller", "1700000000000000000"),
    "aws-sdk-go-v2/1.36.3 os/linux lang/go#1.24.0 elbv2.k8s.aws/v2.13.0",
)
CODEDEPLOY = _service("codedeploy", "CodeDeployServiceRole", "deployment")
ECS = _service("ecs", "AWSServiceRoleForECS", "ecs-service-scheduler")
CLOUDFORMATION = _service("cloudformation", "deployer", "AWSCloudFormation")
SYSTEMS_MANAGER = _service("ssm", "patching", "Automation")
AUTO_SCALING = _service("autoscaling", "AWSServiceRoleForAutoScaling", "AutoScaling")

SETUP = Actor("setup", assumed_role("setup", "fleet"))
"""Builds fleets."""
ANYONE = Actor("anyone", f"arn:aws:iam::{ACCOUNT}:user/sandbox")
"""The owner of every access key that the sandbox does not know."""
BACKSTAGE = Actor("backstage", assumed_role("backstage", "sandbox"))
"""Sees the truth and leaves no trace: no record, event, hook, throttle or stale read."""

KNOWN = (
    *(TERRAFORM, CONSOLE, AWS_CLI, ANSIBLE, KUBERNETES),
    *(CODEDEPLOY, ECS, CLOUDFORMATION, SETUP, BACKSTAGE),
)
