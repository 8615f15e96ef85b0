import pytest

from retether.core.model.asg_index import AsgIndex
from retether.core.model.desired import BrokenManifest, Desired, Selector, most_cautious
from retether.core.model.links import Group
from retether.core.model.live import Asg
from tests.core.support import OTHER_ARN, WEB, WEB_ARN, entry, settings

ASGS = [
    Asg("api-1", {"team": "api", "tier": "front"}, sources=frozenset({OTHER_ARN})),
    Asg("web-2", {"team": "web", "tier": "back"}),
    Asg("web-1", {"team": "web", "tier": "front"}),
    Asg("worker", sources=frozenset({WEB_ARN})),
]


@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [
        ({}, {}, {}),
        ({"mode": "observe"}, {}, {"mode": "observe"}),
        ({"settle": 60}, {"settle": 0}, {"settle": 60}),
        ({"leave": ["a"]}, {"leave": ["b"]}, {"leave": ["a", "b"]}),
        ({"restore": ["a", "b"]}, {"restore": ["b", "c"]}, {"restore": ["b"]}),
    ],
)
def test_where_two_entries_disagree_the_more_cautious_setting_wins(one, other, merged):
    assert most_cautious([settings(**one), settings(**other)]) == settings(**merged)
    assert most_cautious([settings(**other), settings(**one)]) == settings(**merged)


@pytest.mark.parametrize(
    ("selector", "chosen"),
    [
        (Selector("web-1"), {"web-1"}),
        (Selector("web"), set()),
        (Selector(name_prefix="web-"), {"web-1", "web-2"}),
        (Selector(name_prefix="web-1"), {"web-1"}),
        (Selector(name_prefix="web-*"), set()),
        (Selector(tags=(("tier", "front"),)), {"api-1", "web-1"}),
        (Selector(tags=(("tier", "front"), ("team", "web"))), {"web-1"}),
        (Selector(tags=(("team", ""),)), set()),
        (Selector(name_prefix="web-", tags=(("tier", "back"),)), {"web-2"}),
        (Selector("web-1", tags=(("tier", "back"),)), set()),
    ],
    ids=lambda value: str(value) if isinstance(value, Selector) else "",
)
def test_a_selector_chooses_the_asgs_that_match_all_its_parts(selector, chosen):
    assert {asg.name for asg in ASGS if selector.matches(asg.name, asg.tags)} == chosen
    assert set(AsgIndex(ASGS).bearing_on(None, [entry(selector)])) == chosen


def test_an_asg_that_lists_a_group_bears_on_it_though_no_selector_matches():
    assert set(AsgIndex(ASGS).bearing_on(WEB_ARN, [entry("web-1")])) == {"web-1", "worker"}


def test_a_selector_is_shown_with_all_its_parts():
    assert str(Selector(name_prefix="web-", tags=(("team", "web"),))) == "web-* team=web"


def test_the_desired_state_is_the_union_of_the_files():
    ours, theirs = entry("i-a"), entry("i-b", source="other.yaml")
    api = entry("i-c", group=Group("api"))

    assert Desired.of([ours, api, theirs]).groups == {WEB: (ours, theirs), Group("api"): (api,)}


def test_a_read_only_stack_changes_the_mode_and_nothing_else():
    broken = BrokenManifest("api.yaml", ("api.yaml:1:1: It is empty.",))

    observing = Desired.of([entry("i-a", settle=60)], [broken]).observing()

    assert observing.entries() == [entry("i-a", settle=60, mode="observe")]
    assert observing.broken == (broken,)
