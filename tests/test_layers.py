"""Imports point one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "functions" / "retether"
BASE = {"errors", "__version__"}
MAY_IMPORT = {
    "core": BASE,
    "manifest": BASE | {"core"},
    "terraform": BASE | {"core", "manifest"},
    "aws": BASE | {"clock", "core", "manifest"},
    "release": BASE | {"core"},
    "service": BASE | {"clock", "core", "manifest", "terraform", "aws"},
    "handlers": BASE | {"clock", "core", "aws", "service"},
    "cli": BASE
    | {"clock", "core", "manifest", "terraform", "aws", "service", "sandbox"}
    | {"operations", "release"},
    "operations": BASE | {"clock", "core", "manifest", "terraform", "aws", "release", "service"},
    "sandbox": BASE | {"clock", "handlers", "release"},
}
ONLY_IN = {
    "boto3": {"aws", "sandbox"},
    "botocore": {"aws", "sandbox"},
    "samtranslator": {"release"},
    "moto": {"sandbox"},
    "typer": {"cli"},
    "rich": {"cli"},
    "aws_lambda_powertools": {"handlers"},
    "yaml": {"manifest", "sandbox"},
}
IMPURE = {"logging", "os", "pathlib", "random", "socket", "subprocess", "sys", "time", "uuid"}


def imports(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.name, [*node.module.split("."), a.name]) for a in node.names)


def is_allowed(layer, parts):
    if parts[0] == "retether":
        return parts[1] in MAY_IMPORT[layer] | {layer}
    if layer in ("core", "manifest", "terraform") and parts[0] in IMPURE:
        return False
    return layer in ONLY_IN.get(parts[0], {layer})


def test_every_layer_has_a_rule():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_is_below_it(layer):
    assert [found for found in imports(layer) if not is_allowed(layer, found[1])] == []
