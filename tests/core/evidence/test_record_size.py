import gzip
from random import Random
from uuid import UUID

import msgspec

from retether.core.assess import assess, claim
from retether.core.callers import Caller, Tool
from retether.core.calls import Action, Call
from retether.core.decide import restorable
from retether.core.desired import Entry, Mode, Settings, WantedTarget
from retether.core.links import Group, Link
from retether.core.live import GroupInfo, Health, Live
from retether.core.memory import Controls, Memory
from retether.core.remember import record_calls
from retether.core.situation import Purpose

DYNAMODB_LIMIT = 400_000


def test_a_full_group_that_is_emptied_again_and_again_fits_in_one_item():
    chance, group = Random(1), Group("web")
    info = GroupInfo(group, "arn", port=80, load_balancers=("front",))
    links = [Link(f"i-0{chance.getrandbits(64):016x}") for _ in range(1000)]
    entries = [Entry(group, Settings(Mode.ENFORCE), "web", targets=(*map(WantedTarget, links),))]
    running, caller = {link.id: "running" for link in links}, Caller("pipeline", Tool.TERRAFORM)
    memory, sizes = Memory(group), []

    def look(at, targets):
        live = Live(at, info, targets, instances=running)
        return assess(entries, live, memory, Controls(), Purpose.REPAIR)

    for at in range(1_800_000_000, 1_800_002_400, 240):
        ids = (str(UUID(int=chance.getrandbits(128))) for _ in links)
        calls = [Call(next(ids), at, "", Action.REMOVE, caller, (link,)) for link in links]
        memory = record_calls(memory, calls)
        seen = look(at + 1, {})
        memory = claim(seen, info, restorable(seen.verdicts), at + 1)
        sizes.append(len(gzip.compress(msgspec.json.encode(memory), 3)))
        memory = look(at + 40, dict.fromkeys(links, Health.HEALTHY)).memory

    assert len(memory.incident.repairs) == 1000
    assert max(sizes) < DYNAMODB_LIMIT
