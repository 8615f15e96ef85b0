import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from retether.manifest.json_schema import json_schema
from tests.manifest.support import FIXTURES, HEAD, ROOT, WAF_ARN, groups, problems, read

GUIDE = (ROOT / "docs/manifest.md").read_text(encoding="utf-8")
FILES = sorted([*FIXTURES.iterdir(), *(ROOT / "examples").glob("*.yaml")])


def editor_accepts(text):
    return Draft7Validator(json_schema()).is_valid(yaml.safe_load(text))


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/manifest.schema.json").read_bytes())

    Draft7Validator.check_schema(published)
    assert published == json_schema(), "run: retether schema > docs/manifest.schema.json"


def test_every_key_is_described_for_editors_and_in_the_guide():
    schema = json_schema()
    for section in (schema, *schema["definitions"].values()):
        for key, described in section["properties"].items():
            assert described["description"]
            assert f"`{key}`" in GUIDE


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param(file.read_text(encoding="utf-8"), id=file.name) for file in FILES),
        *re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL),
        "version: '1'\nmode: Enforce\naccount: 123456789012\ncallers:\ntarget_groups:",
        groups("{name: 123, arn: null, mode: null, targets: [{id: 10.0.0.1, port: '80'}]}"),
        groups("{name: web, auto_scaling_groups: [{name: null, tags: {a: no, b: 1.10, c: ''}}]}"),
    ],
    ids=lambda text: text[-40:],
)
def test_an_editor_accepts_what_retether_does(text):
    assert read(text).version == 1
    assert editor_accepts(text)


@pytest.mark.parametrize(
    "text",
    [
        "version: 1",
        "version: 2\nmode: observe",
        "version: 1\nmode: enforced",
        HEAD + "targetgroups: []",
        groups("{name: null}"),
        groups("{name: web_1}"),
        groups(f"{{name: waf, arn: '{WAF_ARN}'}}"),
        groups("{name: web, auto_scaling_groups: [{tags: {}}]}"),
        groups("{name: web, auto_scaling_groups: [null]}"),
        groups("{name: web, targets: [{id: 10.0.0.1, port: 65536}]}"),
        groups("{name: web, targets: [{id: 10.0.0.1, port: http}]}"),
    ],
    ids=lambda text: text[-40:],
)
def test_an_editor_refuses_what_retether_does(text):
    assert problems(text)
    assert not editor_accepts(text)
