"""Which inline links a plan's configuration names. All plans here are synthetic."""

import pytest

from retether.terraform.read.formats import read_plan
from retether.terraform.read.plan import Plan
from retether.terraform.sync.inventory import take_stock_of_plan
from tests.terraform.support import ASG, arn, asg, encoded, group, kept, module, plan, refers

GROUP = "aws_lb_target_group.all"
GROUPS = [kept(f'{GROUP}["{name}"]', group(name)) for name in ("web", "api")]
WEB = refers(f'{GROUP}["web"].arn', f'{GROUP}["web"]', GROUP)


def named(root, address=ASG, more=(), **document):
    absorbing = kept(address, asg(groups=["web", "api", "foreign"]))
    read = Plan(read_plan(encoded(plan(absorbing, *GROUPS, *more, root=root, **document))))
    return {claim.tie.site.group.name for claim in take_stock_of_plan(read).claims}


def listing(expression, **more):
    return module({ASG: {"target_group_arns": expression}}, **more)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ({"constant_value": [arn("web"), arn("not-attached")]}, {"web"}),
        ({"constant_value": []}, set()),
        (WEB, {"web"}),
        (refers(GROUP), {"web", "api"}),
        (refers("local.groups"), set()),
        (refers("aws_lb_target_group.gone.arn"), set()),
    ],
)
def test_an_expression(expression, expected):
    assert named(listing(expression)) == expected


def test_each_instance_takes_the_item_with_its_own_key():
    assert named(listing(refers(GROUP, "each.key")), f'{ASG}["api"]') == {"api"}


def test_for_each_over_the_groups():
    root = listing(refers("each.value.arn", "each.value"))
    root["resources"][0]["for_each_expression"] = refers(GROUP)
    assert named(root, f'{ASG}["api"]') == {"api"}


def test_part_of_a_root_variable():
    variables = {"groups": {"value": {"ours": [arn("web")], "theirs": [arn("foreign")]}}}
    assert named(listing(refers("var.groups.ours", "var.groups")), variables=variables) == {"web"}


def test_a_data_source_is_followed():
    looked_up = kept("data.aws_lb_target_group.other", group("foreign"))
    expression = refers("data.aws_lb_target_group.other.arn", "data.aws_lb_target_group.other")
    assert named(listing(expression), more=[looked_up]) == {"foreign"}


def test_through_nested_modules():
    inner = {"module": listing(refers("var.groups")), "expressions": {"groups": refers("var.arns")}}
    outer = {"module": module(module_calls={"inner": inner}), "expressions": {"arns": WEB}}
    address = f'module.outer["a.b"].module.inner.{ASG}'
    assert named(module(module_calls={"outer": outer}), address) == {"web"}


def test_a_module_variables_default():
    inner = listing(refers("var.groups"), variables={"groups": {"default": [arn("api")]}})
    assert named(module(module_calls={"m": {"module": inner}}), f"module.m.{ASG}") == {"api"}


def test_another_modules_output():
    outputs = {"arn": {"expression": refers(f"{GROUP}.arn", GROUP)}}
    calls = {"alb": {"module": module(outputs=outputs)}}
    root = listing(refers("module.alb.arn", "module.alb"), module_calls=calls)
    assert named(root, more=[kept(f"module.alb.{GROUP}", group("foreign"))]) == {"foreign"}


def test_a_traffic_source_block():
    sources = [{"identifier": arn(name)} for name in ("web", "api")]
    root = module({f"{ASG}2": {"traffic_source": [{"identifier": WEB}]}})
    assert named(root, more=[kept(f"{ASG}2", asg("green", traffic_source=sources))]) == {"web"}
