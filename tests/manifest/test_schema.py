import pytest

from retether.core.model.desired import Entry, Mode, Selector, Settings, WantedTarget
from retether.core.model.links import Group, GroupKind, Link
from retether.manifest.schema import TerraformState
from tests.manifest.support import (
    BALANCER,
    FUNCTION,
    HEAD,
    INSTANCE,
    VERSION_1,
    WAF_ARN,
    groups,
    read,
)


def test_the_frozen_version_1_file_opens_whole():
    callers = (
        frozenset(["arn:aws:sts::*:assumed-role/rolling-deploy/*"]),
        frozenset(["*/pipeline/*"]),
    )
    usual = Settings(Mode.ENFORCE, 20, *callers)

    def entry(group, settings=usual, **links):
        return Entry(group, settings, "m.yaml", owner="R&D <équipe> 🚀", changed_at=7.0, **links)

    manifest = read(VERSION_1)

    assert (manifest.account, manifest.region) == ("012345678901", "eu-west-1")
    assert manifest.terraform == TerraformState(
        lineage="3f2a6c1e-7b54-4d09-a8e3-5c1d9b7f0e26", serial=42
    )
    assert manifest.entries("m.yaml", 7.0) == [
        entry(
            Group("web"),
            selectors=(
                Selector("web-blue"),
                Selector(name_prefix="web-2"),
                Selector(
                    "web-green", tags=(("eks:nodegroup-name", "ingress"), ("release", "1.10"))
                ),
            ),
        ),
        entry(
            Group("waf"),
            Settings(Mode.OBSERVE, 0, *callers),
            arn=WAF_ARN,
            targets=(
                WantedTarget(Link(INSTANCE)),
                WantedTarget(Link(INSTANCE, 81), quic_server_id="0x0123456789abcdef"),
            ),
        ),
        entry(
            Group("on-premises"),
            targets=(
                WantedTarget(Link("172.30.4.7", 443), "all"),
                WantedTarget(Link("2001:db8::7")),
            ),
        ),
        entry(Group("function"), targets=(WantedTarget(Link(FUNCTION)),)),
        entry(Group("balancer"), targets=(WantedTarget(Link(BALANCER)),)),
        entry(
            Group("scheduler", GroupKind.CLASSIC),
            selectors=(Selector("scheduler-clients"),),
            targets=(WantedTarget(Link("i-0fedcba9")),),
        ),
    ]


def test_a_manifest_may_want_nothing():
    assert read(HEAD).entries("m") == []
    assert read(groups("name: web")).entries("m") == [
        Entry(Group("web"), Settings(Mode.ENFORCE, 15), "m")
    ]


def test_a_group_or_a_link_listed_twice_merges():
    text = groups(
        "{name: web, auto_scaling_groups: [blue, blue], targets: ['2001:db8::1']}",
        "{name: web, auto_scaling_groups: [{name: blue}, green]}",
        "{name: web, targets: [{id: '2001:DB8:0::1', availability_zone: all}]}",
    )

    (entry,) = read(text).entries("m")

    assert entry.selectors == (Selector("blue"), Selector("green"))
    assert entry.targets == (WantedTarget(Link("2001:db8::1"), "all"),)


@pytest.mark.parametrize("override", ["mode: observe", "settle_seconds: 0"])
def test_an_override_covers_only_its_own_entrys_links(override):
    text = groups(
        "{name: web, auto_scaling_groups: [blue]}",
        f"{{name: web, auto_scaling_groups: [green], {override}}}",
    )

    blue, green = read(text).entries("m")

    assert (blue.selectors, green.selectors) == ((Selector("blue"),), (Selector("green"),))
    assert blue.settings == Settings(Mode.ENFORCE) != green.settings


def test_a_target_group_and_a_classic_load_balancer_may_share_a_name():
    entries = read(groups("name: web") + "classic_load_balancers: [name: web]").entries("m")

    assert [entry.group.kind for entry in entries] == [GroupKind.TARGET_GROUP, GroupKind.CLASSIC]
