"""Which groups a message bears on, and when it leads to a look."""

import pytest

from retether.core.model.desired import BrokenManifest, Desired, Selector
from retether.core.model.links import Group, Link
from retether.core.model.live import Asg
from retether.core.records.group import AsgState, GroupRecord
from retether.core.records.stack import Controls
from retether.events.cloudtrail import ApiEvent
from retether.events.notes import Check
from retether.events.routing import (
    GroupNews,
    calls_by_group,
    is_blind_removal,
    is_worth_recording,
    may_matter_later,
    record_blind_removal,
    record_for_later,
    selects_by_tag,
)
from tests.core.support import (
    AUTO_SCALING,
    DAY,
    PERSON,
    RETETHER,
    SCRIPT,
    START,
    TAKE_BACK,
    TERRAFORM,
    WEB,
    Story,
    call,
    entry,
    relative,
)

API = Group("api")
BY_PREFIX = entry(Selector(name_prefix="web-"))
BY_TAG = entry(Selector(tags=(("app", "api"),)), group=API)


def routed(event, asg=None):
    desired = Desired.of([BY_PREFIX, BY_TAG])
    return {group: each.links for group, each in calls_by_group(event, desired, asg)}


def test_each_group_hears_only_of_its_own_links():
    groups = {WEB: (Link("i-a"),), Group("unlisted"): (Link("i-b"),)}

    assert routed(ApiEvent(call("remove", by=PERSON, at=0), groups)) == groups


@pytest.mark.parametrize(
    ("name", "tags", "groups"),
    [
        ("web-2", None, [WEB]),
        ("web-2", {"app": "api"}, [WEB, API]),
        ("nodes", {"app": "api"}, [API]),
        ("nodes", None, []),
    ],
)
def test_a_new_asg_bears_on_every_group_that_selects_it(name, tags, groups):
    event = ApiEvent(call("create", name, by=TERRAFORM, at=0), asg=name)

    assert routed(event, tags and Asg(name, tags)) == dict.fromkeys(
        groups, (Link.attachment(name),)
    )


def test_an_asgs_tags_are_worth_reading_only_if_a_selector_has_tags():
    assert selects_by_tag(Desired.of([BY_PREFIX, BY_TAG]))
    assert not selects_by_tag(Desired.of([BY_PREFIX]))


@pytest.mark.parametrize(
    ("action", "by", "recorded", "look"),
    [
        ("remove", TERRAFORM, True, True),
        ("add", TERRAFORM, True, True),
        ("remove", RETETHER, True, True),
        ("add", RETETHER, True, False),
        ("remove", AUTO_SCALING, False, True),
        ("add", AUTO_SCALING, True, False),
    ],
    ids=str,
)
def test_routine_adds_need_no_look_and_a_scale_in_is_no_removal(action, by, recorded, look):
    visit = GroupNews(WEB)
    visit.hear(call(action, "i-a", by=by, at=0))

    assert (bool(visit.calls), visit.prompted) == (recorded, look)


def test_a_routine_add_does_not_cancel_the_look_for_a_removal():
    visit = GroupNews(WEB)
    visit.hear(call("remove", "i-a", by=TERRAFORM, at=0))
    visit.hear(call("add", "i-b", by=AUTO_SCALING, at=1))

    assert visit.prompted


@pytest.mark.parametrize(
    ("hops", "prompted", "following"),
    [
        pytest.param([], True, 1, id="an event starts a chain"),
        pytest.param([12], False, 13, id="the last hop"),
        pytest.param([13], False, None, id="the sweep takes over"),
        pytest.param([13], True, 1, id="an event starts it again"),
        pytest.param([13, 4], False, 5, id="the shorter chain goes on"),
    ],
)
def test_a_chain_of_delayed_looks_stops_at_thirteen(hops, prompted, following):
    visit = GroupNews(WEB, checks=[Check(WEB, hops=each) for each in hops], prompted=prompted)

    check = visit.next_check(GroupRecord(WEB), now=100, due=115)

    assert check == (following and Check(WEB, due=115, hops=following))


@pytest.mark.parametrize(
    ("due", "hops", "sent"),
    [
        pytest.param(110, 3, False, id="a sooner one"),
        pytest.param(115, 3, False, id="one as soon"),
        pytest.param(116, 3, True, id="a later one"),
        pytest.param(100, 3, True, id="an overdue one may be lost"),
        pytest.param(110, 4, True, id="one with fewer hops left"),
        pytest.param(101, 3, True, id="the one that has just come early"),
    ],
)
def test_no_look_is_queued_when_one_on_its_way_will_do(due, hops, sent):
    visit = GroupNews(WEB, checks=[Check(WEB, due=101, hops=2)])

    check = visit.next_check(GroupRecord(WEB, check_due=due, check_hops=hops), now=100, due=115)

    assert bool(check) is sent


def test_the_next_look_is_told_of_the_asgs_that_the_record_lacks():
    visit = GroupNews(WEB, checks=[Check(WEB, ("blue", "red")), Check(WEB, ("green",))])

    check = visit.next_check(GroupRecord(WEB, asgs={"blue": AsgState()}), now=100, due=115)

    assert check.asgs == ("green", "red")


@pytest.mark.parametrize(
    ("action", "name", "by", "broken", "matters"),
    [
        ("remove", "i-a", PERSON, False, True),
        ("add", "i-a", PERSON, False, True),
        ("remove", "i-a", SCRIPT, False, True),
        ("remove", "i-a", TERRAFORM, False, False),
        ("remove", "i-a", TERRAFORM, True, True),
        ("add", "i-a", TERRAFORM, False, False),
        ("add", "blue", TERRAFORM, False, True),
        ("create", "blue", TERRAFORM, False, True),
        ("update", "blue", PERSON, True, False),
    ],
    ids=str,
)
def test_which_calls_matter_for_a_group_that_no_manifest_lists(action, name, by, broken, matters):
    desired = Desired.of([], [BrokenManifest("web.yaml", ())] if broken else [])

    assert may_matter_later(call(action, name, by=by, at=0), desired) is matters


@pytest.mark.parametrize(
    ("record", "action", "name", "by", "kept"),
    [
        pytest.param(GroupRecord(WEB), "remove", "i-a", PERSON, True, id="a pull"),
        pytest.param(GroupRecord(WEB), "remove", "i-a", SCRIPT, True, id="a script's pull"),
        pytest.param(GroupRecord(WEB), "add", "blue", TERRAFORM, True, id="an attach"),
        pytest.param(GroupRecord(WEB), "add", "i-a", PERSON, False, id="an add that ends no hold"),
        pytest.param(GroupRecord(WEB), "remove", "i-a", TERRAFORM, False, id="never listed"),
        pytest.param(Story("i-a").record, "remove", "i-a", TERRAFORM, True, id="once listed"),
    ],
)
def test_what_is_recorded_for_a_group_that_no_manifest_lists(record, action, name, by, kept):
    heard = call(action, name, by=by, at=0)

    assert (heard in record_for_later(record, [heard]).calls) is kept


def test_the_add_that_ends_a_pull_is_recorded_for_a_group_that_no_manifest_lists():
    pull, add = call("remove", "i-a", by=PERSON, at=0), call("add", "i-a", by=PERSON, at=9)

    assert record_for_later(record_for_later(GroupRecord(WEB), [pull]), [add]).calls == (pull, add)


@pytest.mark.parametrize(
    ("times", "kept"),
    [
        ([0, 89 * DAY], [0, 89 * DAY]),
        ([0, 90 * DAY], [90 * DAY]),
        (range(60), list(range(10, 60))),
        (range(59, -1, -1), list(range(10, 60))),
    ],
)
def test_the_last_fifty_removals_that_name_no_links_are_kept_for_90_days(times, kept):
    controls = Controls()
    for at in times:
        removal = call("remove", by=PERSON, at=at)
        for _copy in range(2):
            controls = record_blind_removal(controls, removal, START + at)

    assert [relative(each.at) for each in controls.blind_removals] == kept


@pytest.mark.parametrize(
    ("action", "by", "counts"),
    [
        ("remove", PERSON, True),
        ("remove", AUTO_SCALING, False),
        ("remove", TAKE_BACK, False),
        ("add", AUTO_SCALING, True),
    ],
    ids=str,
)
def test_a_removal_that_only_follows_from_something_else_is_no_evidence(action, by, counts):
    assert is_worth_recording(call(action, "i-a", by=by, at=0)) is counts


@pytest.mark.parametrize(
    ("action", "by", "blind", "kept"),
    [
        ("remove", PERSON, True, True),
        ("remove", PERSON, False, False),
        ("add", PERSON, True, False),
        ("remove", TAKE_BACK, True, False),
    ],
    ids=str,
)
def test_which_events_are_kept_as_removals_that_name_no_links(action, by, blind, kept):
    assert is_blind_removal(ApiEvent(call(action, by=by, at=0), blind=blind)) is kept


@pytest.mark.parametrize("api", ["DeleteTargetGroup", "DeleteLoadBalancer"])
def test_the_deletion_of_a_group_matters_though_no_manifest_lists_it(api):
    assert may_matter_later(call("delete", by=TERRAFORM, at=0, api=api), Desired.of([]))
