"""Who made a call, and what that says about whether they meant it."""

import re
from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase

from msgspec import Struct

from retether.core.model.desired import Settings


class Tool(StrEnum):
    AUTO_SCALING = "Auto Scaling"
    AWS_CLI = "the AWS CLI"
    CLOUDFORMATION = "CloudFormation"
    CODEDEPLOY = "CodeDeploy"
    CONSOLE = "the console"
    ECS = "ECS"
    OTHER = "another tool"
    POWERSHELL = "the PowerShell tools"
    PULUMI = "Pulumi"
    RETETHER = "retether"
    TERRAFORM = "Terraform"


class Intent(Enum):
    DELIBERATE = auto()
    CHURN = auto()
    """From a tool that is known to drop links by accident."""
    UNCLEAR = auto()


_BY_HAND = {Tool.AWS_CLI, Tool.CONSOLE, Tool.POWERSHELL, Tool.RETETHER}
_DEPLOYERS = {Tool.CODEDEPLOY, Tool.ECS}
_DECLARATIVE = {Tool.CLOUDFORMATION, Tool.PULUMI, Tool.TERRAFORM}

# The first match wins. Tools come before the console, because one that is run in CloudShell
# has the console's credentials.
_SIGNATURES = (
    (Tool.AUTO_SCALING, r"\bautoscaling\.amazonaws\.com|/AWSServiceRoleForAutoScaling"),
    (Tool.ECS, r"\becs\.amazonaws\.com|/AWSServiceRoleForECS"),
    (Tool.CODEDEPLOY, r"\bcodedeploy\.(\S+\.)?amazonaws\.com"),
    (Tool.CLOUDFORMATION, r"\bcloudformation\.amazonaws\.com"),
    (Tool.AWS_CLI, r"(^|[ \[])aws-cli/"),
    (Tool.POWERSHELL, r"(^|[ \[])AWSPowerShell"),
    (Tool.PULUMI, r"(^|[ \[])Pulumi/"),
    (Tool.TERRAFORM, r"(^|[ \[])(Terraform|OpenTofu|terraform-provider-aws)/"),
    (Tool.RETETHER, r"(^|[ \[])retether/\d"),
    (Tool.CONSOLE, r"\b(signin|console(\.\w+)?)\.amazonaws\.com|(^| )Mozilla/"),
)


class Caller(Struct, frozen=True, omit_defaults=True):
    arn: str
    tool: Tool
    agent: str = ""
    """The start of the user agent, kept when the tool is not one that retether knows."""

    @classmethod
    def identify(cls, arn: str, agent: str, invoked_by: str, from_console: bool) -> "Caller":
        service_role = arn if "/AWSServiceRoleFor" in arn else ""
        evidence = f"{agent} {invoked_by} {service_role}"
        for tool, signature in _SIGNATURES:
            if re.search(signature, evidence):
                return cls(arn, tool)
        return cls(arn, Tool.CONSOLE) if from_console else cls(arn, Tool.OTHER, agent[:80])

    @property
    def by_hand(self) -> bool:
        return self.tool in _BY_HAND

    def intent(self, settings: Settings) -> Intent:
        if self._under(settings.leave):
            return Intent.DELIBERATE
        if self._under(settings.restore) or self.tool in _DECLARATIVE:
            return Intent.CHURN
        return Intent.DELIBERATE if self.by_hand or self.tool in _DEPLOYERS else Intent.UNCLEAR

    def _under(self, globs: Iterable[str]) -> bool:
        return any(fnmatchcase(self.arn, glob) for glob in globs)

    def __str__(self) -> str:
        return f"{self.arn or 'an unnamed caller'} with {self.agent or self.tool}"
