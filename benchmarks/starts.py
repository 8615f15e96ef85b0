"""How long the worker and the command line take to start."""

from benchmarks.processes import CUSTODIAN, RETETHER, ROOT, run

ROUNDS = 15
ARTIFACT = ROOT / ".aws-sam" / "build" / "Worker"
LAMBDA_PYTHON = ROOT / ".tools" / "lambda" / "bin" / "python"
CLIENTS = ("s3", "dynamodb", "elbv2", "autoscaling", "sqs", "sns")

_BARE = f"import boto3\nfor service in {CLIENTS}: boto3.client(service)"
_WORKER = f"""
from retether.handlers import runtime, worker
names = ("STACK", "ACCOUNT", "BUCKET", "TABLE", "QUEUE_URL", "TOPIC_ARN")
environ = {{f"RETETHER_{{name}}": "123456789012" for name in names}} | {{"RETETHER_READ_ONLY": "0"}}
aws = runtime.Runtime(environ).installation(5).aws
for service in {CLIENTS}: aws.client(service)
"""
_CUSTODIAN = (
    f"{_BARE}\nimport c7n.handler, c7n.resources\nc7n.resources.load_resources(['aws.asg'])"
)


def _in_turn(commands, environ=None):
    """The fastest of each. Taking turns gives them all the same machine."""
    rounds = [
        [run(*command, environ=environ, codes=(0, 1)).seconds for command in commands.values()]
        for _ in range(ROUNDS)
    ]
    return dict(zip(commands, map(min, zip(*rounds, strict=True)), strict=True))


def cold_starts():
    from_artifact = ("env", f"PYTHONPATH={ARTIFACT}", LAMBDA_PYTHON, "-B", "-c")
    commands = {
        "worker": (*from_artifact, _WORKER),
        "bare": (*from_artifact, _BARE),
        "custodian": (CUSTODIAN / "python", "-c", _CUSTODIAN),
    }
    for command in commands.values():
        run(*command, environ={"AWS_DEFAULT_REGION": "us-east-1"})
    return _in_turn(commands, {"AWS_DEFAULT_REGION": "us-east-1"})


def command_starts():
    plan = ROOT / "tests" / "terraform" / "recorded" / "count-shift" / "plan.json"
    return _in_turn(
        {
            "--help": (RETETHER, "--help"),
            "validate": (RETETHER, "validate", ROOT / "examples"),
            "check-plan": (RETETHER, "check-plan", plan),
            "custodian --help": (CUSTODIAN / "custodian", "--help"),
        },
        {"PYTHONDONTWRITEBYTECODE": ""},  # So that both have bytecode, as after `pip install`.
    )
