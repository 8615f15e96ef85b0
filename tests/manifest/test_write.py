import json

import msgspec
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from retether.core.model.desired import Entry, Mode, Selector, Settings, WantedTarget
from retether.core.model.links import Group, GroupKind, Link
from retether.manifest.schema import (
    AsgSelector,
    Callers,
    ClassicEntry,
    Manifest,
    Target,
    TargetGroupEntry,
    TerraformState,
)
from retether.manifest.write import dump, manifest_of
from tests.manifest.support import BALANCER, FUNCTION, HEAD, INSTANCE, WAF_ARN, read

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

AWKWARD = [
    "no",
    "Null",
    "~",
    "1.10",
    "012",
    "1e3",
    "0x1f",
    "<<",
    "*a",
    "- a",
    "a: b",
    "a #b",
    " a ",
]
characters = st.characters(codec="utf-8", exclude_characters="\ufffd")
texts = st.sampled_from(AWKWARD) | st.text(characters, min_size=1, max_size=12)
names = st.sampled_from(["web", "no", "null", "123", "1e3", "2024-01-02", "A-b"])


def maybe(strategy):
    return st.none() | strategy


def few(strategy):
    return st.lists(strategy, max_size=3).map(tuple)


tags = st.dictionaries(texts, texts | st.just(""), min_size=1, max_size=2)
instances = st.sampled_from([INSTANCE, "i-0fedcba9"])
addresses = st.ip_addresses().map(str)
ports = maybe(st.integers(1, 65535))
shared = {
    "mode": maybe(st.sampled_from(Mode)),
    "settle_seconds": maybe(st.integers(0, 3600)),
    "auto_scaling_groups": few(
        texts
        | st.builds(AsgSelector, name=maybe(texts), tags=tags)
        | st.builds(AsgSelector, name_prefix=texts, tags=tags | st.just({}))
    ),
}
targets = few(
    instances
    | addresses
    | st.sampled_from([FUNCTION, BALANCER])
    | st.builds(Target, id=instances, port=ports, quic_server_id=maybe(st.just("0x" + "1" * 16)))
    | st.builds(Target, id=addresses, port=ports, availability_zone=maybe(st.just("all")))
)
globs = few(texts.map("arn:{}".format))
manifests = st.builds(
    Manifest,
    version=st.just(1),
    mode=st.sampled_from(Mode),
    owner=maybe(texts),
    account=maybe(st.just("012345678901")),
    settle_seconds=shared["settle_seconds"],
    callers=st.builds(Callers, leave=globs, restore=globs),
    terraform=maybe(st.builds(TerraformState, lineage=texts, serial=st.integers(0, 2**40))),
    target_groups=few(
        st.builds(TargetGroupEntry, name=names, targets=targets, **shared)
        | st.builds(TargetGroupEntry, arn=st.just(WAF_ARN), targets=targets, **shared)
    ),
    classic_load_balancers=few(
        st.builds(ClassicEntry, name=names, targets=few(instances), **shared)
    ),
)


@seeded
@given(manifests, st.lists(st.text(), max_size=2))
def test_what_is_written_reads_back_the_same(manifest, comments):
    text = dump(manifest, comments=comments)

    assert read(text) == manifest
    assert read(json.dumps(msgspec.to_builtins(manifest))) == manifest
    # A reader that guesses types must find the same ones.
    assert msgspec.convert(yaml.safe_load(text), Manifest) == manifest


def wants(manifest):
    return {
        (entry.group, entry.arn, entry.settings, link)
        for entry in manifest.entries("m")
        for link in (None, *entry.selectors, *entry.targets)
    }


@seeded
@given(manifests)
def test_a_manifest_made_from_entries_wants_the_same_in_any_order(manifest):
    entries = manifest.entries("m")

    made = manifest_of(entries, manifest)

    assert wants(read(dump(made))) == wants(manifest)
    assert manifest_of([*reversed(entries), *entries], made) == made


def test_the_layout_is_tidy_and_keeps_only_real_overrides():
    base = read(HEAD + "owner: platform team\ntarget_groups: [name: dropped]")
    usual = Settings(Mode.ENFORCE)
    by_tag = Selector(tags=(("eks:nodegroup-name", "ingress"),))
    entries = [
        Entry(Group("web"), usual, "a", selectors=(by_tag, Selector("blue"))),
        Entry(
            Group("web"),
            Settings(Mode.ENFORCE, leave=frozenset("*")),
            "b",
            selectors=(Selector("blue"),),
        ),
        Entry(Group("old", GroupKind.CLASSIC), usual, "a", selectors=(Selector("old"),)),
        Entry(
            Group("api"),
            Settings(Mode.OBSERVE, 0),
            "a",
            targets=(WantedTarget(Link("10.0.0.2", 81), "all"), WantedTarget(Link("10.0.0.1"))),
        ),
    ]

    assert dump(manifest_of(entries, base), comments=["Generated.\n\nmode: observe"]) == (
        """\
# Generated.
#
# mode: observe
version: 1
mode: enforce
owner: platform team
target_groups:
  - name: api
    mode: observe
    settle_seconds: 0
    targets:
      - 10.0.0.1
      - {id: 10.0.0.2, port: 81, availability_zone: all}
  - name: web
    auto_scaling_groups:
      - blue
      - tags: {"eks:nodegroup-name": ingress}
classic_load_balancers:
  - name: old
    auto_scaling_groups:
      - old
"""
    )


def test_no_kind_of_line_break_ends_a_comment():
    comments = [f"a{end}owner: b" for end in ("\n", "\r", "\r\n", "\x85", "\u2028", "\u2029")]

    assert read(dump(read(HEAD), comments=comments)).owner is None


def test_ports_and_zones_that_a_manifest_may_not_hold_are_left_out():
    def entry(group, target_id):
        target = WantedTarget(Link(target_id, 80), "eu-west-1a")
        return Entry(group, Settings(Mode.ENFORCE), "m", targets=(target,))

    entries = [
        entry(Group("a"), INSTANCE),
        entry(Group("b"), FUNCTION),
        entry(Group("c", GroupKind.CLASSIC), INSTANCE),
    ]

    written = read(dump(manifest_of(entries, read(HEAD)))).entries("m")

    assert [entry.targets for entry in written] == [
        (WantedTarget(link),) for link in (Link(INSTANCE, 80), Link(FUNCTION), Link(INSTANCE))
    ]
