import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retether.core.model.desired import BrokenManifest
from retether.errors import AwsError
from retether.manifest.parse import load
from retether.manifest.problems import MAX_PROBLEMS
from tests.manifest.support import (
    BALANCER,
    FUNCTION,
    HEAD,
    INSTANCE,
    VERSION_1,
    WAF_ARN,
    groups,
    problems,
    read,
)


def target(item, key="target_groups"):
    """The item is at line 6, column 5."""
    return groups(f"name: web\n  targets:\n  - {item}", key=key)


def classic(item):
    return target(item, "classic_load_balancers")


def selector(item):
    return target(item).replace("targets", "auto_scaling_groups")


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("mode: observe", "1:1", "Add version: 1"),
        ("version: 1", "1:1", "Add mode: observe"),
        ("version: 1\nmode:", "2:6", "Write enforce or observe"),
        ("version: 1\nmode: on", "2:7", "Write enforce or observe"),
        ("version: 0\nmode: observe", "1:10", "Write 1."),
        ("new_key: 1\nversion: 2", "2:10", "upgrade retether"),
        ("- name: web", "1:1", "not a manifest"),
        ('{"version": 4, "terraform_version": "1.11.4"}', "1:1", "retether import"),
        ("version: 1\nMode: observe", "2:1", "Did you mean mode?"),
        (HEAD + "targetGroups: []", "3:1", "Did you mean target_groups?"),
        (HEAD + "colour: red", "3:1", "Use one of: version, mode,"),
        (HEAD + "account: 12345678901", "3:10", "leading zero"),
        (HEAD + "account: ''", "3:10", "cannot be empty"),
        (HEAD + "region: eu-west-1a", "3:9", "not a Region"),
        (HEAD + "settle_seconds: 15s", "3:17", "from 0 to 3600"),
        (HEAD + "owner: [a, b]", "3:8", "cannot be a list"),
        (HEAD + "callers: {leave: [deploy]}", "3:19", "not an ARN glob"),
        (HEAD + "terraform: {lineage: a}", "3:12", "has no serial"),
        (groups("web"), "4:3", '"name: ..."'),
        (groups("targets: []"), "4:3", "Add name or arn"),
        (groups(f"name: waf\n  arn: {WAF_ARN}"), "5:8", "both name and arn"),
        (groups("name: web_1"), "4:9", "not a group's name"),
        (groups("name: " + "a" * 33), "4:9", "up to 32"),
        (groups('name: "web\\n"'), "4:9", "not a group's name"),
        (groups(f"name: {WAF_ARN}"), "4:9", "goes under arn"),
        (groups(f"arn: {BALANCER}"), "4:8", "not a target group's ARN"),
        (groups("{name: web, asgs: [a]}"), "4:15", "Did you mean auto_scaling_groups?"),
        (groups("{name: web, auto_scaling_groups: a}"), "4:36", "Write a list"),
        (selector(""), "6:4", "cannot be empty"),
        (selector("{}"), "6:5", "empty selector"),
        (selector("{name: null, tags: {}}"), "6:5", "empty selector"),
        (selector("{name_prefix: '', tags: {a: b}}"), "6:19", "cannot be empty"),
        (selector("tags: {team: null}"), "6:18", 'Write text, or ""'),
        (selector("tags: {'': web}"), "6:12", "a key of tags cannot be empty"),
        (selector("tags: [team]"), "6:11", "Write a mapping"),
        (selector("{name: api, name_prefix: web}"), "6:30", "List them separately"),
        (selector("arn:aws:autoscaling:eu-west-1"), "6:5", "Write the ASG's name"),
        (target(f"{INSTANCE}:81"), "6:5", f'Write {{id: "{INSTANCE}", port: 81}}'),
        (target("id: 10.0.0.1:81"), "6:9", 'Write {id: "10.0.0.1", port: 81}'),
        (target("'[2001:db8::1]:81'"), "6:5", 'Write {id: "2001:db8::1", port: 81}'),
        (target(INSTANCE[:-1]), "6:5", "not an instance ID"),
        (target("10.0.0.0/24"), "6:5", "not a target"),
        (target("fe80::1%eth0"), "6:5", "Remove the %"),
        (target(BALANCER.replace("/app/", "/net/")), "6:5", "not a target"),
        (target(BALANCER.rpartition("/")[0]), "6:5", "not an ALB's ARN"),
        (target(FUNCTION.replace("012345678901", "")), "6:5", "not a Lambda function's ARN"),
        (target("port: 80"), "6:5", "has no id"),
        *(
            (target(f"{{port: {port}, id: 10.0.0.1}}"), "6:12", "from 1 to 65535")
            for port in ("0", "65536", "-1", "80.5", "http", "true", "٨٠", "9" * 5000)
        ),
        (target(f"{{port: 80, id: '{FUNCTION}'}}"), "6:12", "has no port"),
        (target(f"{{availability_zone: all, id: {INSTANCE}}}"), "6:25", "only an IP address"),
        (target("{availability_zone: any, id: 10.0.0.1}"), "6:25", "not a zone"),
        (target("{quic_server_id: 0x1, id: 10.0.0.1}"), "6:22", "16 lowercase hex digits"),
        (
            target("{id: 10.0.0.1, availability_zone: all}")
            + "  - {availability_zone: eu-west-1a, id: 10.0.0.1}",
            "7:25",
            'already listed with "all"',
        ),
        (classic("10.0.0.1"), "6:5", "holds nothing else"),
        (classic(f"{INSTANCE}:80"), "6:5", "ID alone"),
        (classic("i-12"), "6:5", "not an instance ID"),
        (classic(f"{{port: 80, id: {INSTANCE}}}"), "6:12", "have no port"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_fault_is_reported_once_with_its_position_and_fix(text, position, words):
    (problem,) = problems(text)

    assert problem.startswith(f"m.yaml:{position}: ")
    assert words in problem


def test_all_faulty_entries_are_reported_together_in_order():
    text = groups("name: a_b", "name: fine", "{name: c, name: d}", "{name: e, targets: [x, y]}")

    lines = [problem.split(":")[1] for problem in problems(text + "region: here")]

    assert lines == ["4", "6", "7", "7", "8"]


def test_a_fault_behind_an_anchor_is_reported_once():
    assert len(problems(groups("{name: a, targets: &t [x]}", "{name: b, targets: *t}"))) == 1


def test_the_list_of_problems_has_an_end():
    found = problems(groups(*["name: _"] * 2 * MAX_PROBLEMS))

    assert len(found) == MAX_PROBLEMS + 1
    assert "stopped after 1,000 problems" in found[-1]


@pytest.mark.parametrize("length", [40, 1000, 100_000])
@pytest.mark.parametrize("place", ["? {}\n: 1", "region: {}", "settle_seconds: {}", "callers: {}"])
def test_a_problem_never_echoes_much_or_on_several_lines(place, length):
    (problem,) = problems(HEAD + place.format('"a\\n\\e[2J' + "\\t" * length + '"'))

    assert problem.isprintable()
    assert len(problem) < 250


def loaded(text, account=lambda: "012345678901", region="eu-west-1"):
    data = text if isinstance(text, bytes) else text.encode()
    return load(data, "m.yaml", changed_at=7.0, revision="r1", account=account, region=region)


def denied():
    raise AwsError("GetCallerIdentity", "AccessDenied", "no", 403)


def test_load_gives_the_entries():
    assert loaded(VERSION_1) == read(VERSION_1).entries("m.yaml", 7.0)


def test_load_gives_a_broken_manifest_in_place_of_an_error():
    assert loaded("mode: [") == BrokenManifest("m.yaml", problems("mode: ["), "r1")


def test_a_manifest_for_another_place_is_broken():
    (account,) = loaded(VERSION_1, account=lambda: "111122223333").problems
    (region,) = loaded(VERSION_1, account=denied, region="us-east-1").problems

    assert account.startswith("m.yaml:5:10: ")
    assert "account 012345678901, not 111122223333" in account
    assert region.startswith("m.yaml:6:9: ")
    assert "region eu-west-1, not us-east-1" in region


def test_the_account_is_asked_for_only_when_named_and_its_failure_is_not_the_files():
    assert loaded(HEAD, account=denied) == []
    with pytest.raises(AwsError):
        loaded(VERSION_1, account=denied)


SLIPS = [bytes([byte]) for byte in b"\n\t -:,[]{}&*!%|>?#'\"\\\xff\x00"] + [b"", b"null", b"<<: "]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.integers(100, 1300), st.integers(0, 20), st.sampled_from(SLIPS))))
def test_load_answers_for_any_damaged_file(edits):
    data = VERSION_1.encode()
    for at, length, replacement in edits:
        data = data[:at] + replacement + data[at + length :]

    result = loaded(data)

    if isinstance(result, BrokenManifest):
        assert result.problems
        assert all(re.fullmatch(r"m\.yaml:\d+:\d+: .+[.?]", line) for line in result.problems)
    else:
        assert result == read(data).entries("m.yaml", 7.0)
