"""Writes the change to the configuration that cures each kind of churn, with real addresses."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from retether.core.commands import command
from retether.terraform import hcl
from retether.terraform.cures.rekey import Rekeying
from retether.terraform.hcl import comment
from retether.terraform.read.addresses import block_of, split_address
from retether.terraform.read.plan import Plan
from retether.terraform.read.resources import ASG, CLASSIC, INLINE_LISTS, Resource
from retether.terraform.read.ties import Claim

_CREATE_FIRST = hcl.block("lifecycle", ["create_before_destroy = true"])
_LONGEST_PREFIX = {ASG: 228, CLASSIC: 5}


class Cures:
    """Each cure's text is cached, because many links can share one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._rekeying = Rekeying(plan)
        self._written: dict[Hashable, str] = {}

    def for_wanted(self, claim: Claim, wanter: Claim) -> str:
        """For a link that `claim` removes and that `wanter`, in the same plan, wants."""
        remover, other = claim.resource, wanter.resource
        if not remover.deleted:
            return self._once(self._ignore_lists, remover)
        if holder := self._replaced_holder(claim):
            return self._once(self._overlap, holder)
        if claim.inline:
            return _text([comment(f"Remove {other.address} too: what it refers to is deleted.")])
        if remover is other:
            return _text(_stop_replacing(remover))
        if remover.is_deposed:
            return _text(_apply_twice(remover))
        if other.created and other.type == remover.type:
            if family := self._rekeying.family(remover, other):
                return self._once(self._rekeying.cure, family)
            if not (remover.created or other.deleted):
                return self._once(self._moves, block_of(split_address(remover.address)))
        return _text(_forget(remover))

    def for_early_detach(self, claim: Claim, successor: Resource) -> str:
        remover = claim.resource
        if successor is remover and (holder := self._replaced_holder(claim)):
            return self._once(self._overlap, holder)
        # `create_before_destroy` orders a create and a delete only at one address. So pair each old
        # resource with its new one, and join the two with a `moved` block.
        pairs: list[tuple[Resource, Resource | None]] = [(remover, successor)]
        for old_asg in self._plan.estate.holders(claim.tie):
            if old_asg.deleted and not (old_asg.created or old_asg is remover):
                pairs.append((old_asg, self._plan.new_asg(successor)))
        lines = [comment("Attach the new ASG before the old one is detached.")]
        for old, new in pairs:
            if new and new.type == old.type and (new is old or not (old.created or new.deleted)):
                lines += _resource(new, _CREATE_FIRST)
                lines += [] if new is old else hcl.moved(old.address, new.address)
            else:
                steps_apart = (
                    "Keep the old ASG and its attachment, and remove them in a later apply."
                )
                return _text([lines[0], comment(steps_apart)])
        return _text(lines)

    def for_other_owner(self, claim: Claim) -> str:
        resource = claim.resource
        if not resource.deleted:
            return self._once(self._ignore_lists, resource)
        if not (claim.inline or self._replaced_holder(claim)):
            note = comment("If the link should go, take it out of the other manifest first.")
            return _text([note, *_forget(resource)])
        if claim.inline and resource.type == ASG and resource.created:
            return self._once(self._carry_over, resource)
        return _text([comment("Take the link out of the other manifest before you apply.")])

    def _once(self, write: Callable[..., list[str]], subject: Hashable) -> str:
        if (write, subject) not in self._written:
            self._written[write, subject] = _text(write(subject))
        return self._written[write, subject]

    def _replaced_holder(self, claim: Claim) -> Resource | None:
        return next((item for item in self._plan.estate.holders(claim.tie) if item.replaced), None)

    def _ignore_lists(self, holder: Resource) -> list[str]:
        lists = sorted({claim.inline or "" for claim in self._removed_by[holder]})
        return [
            comment(
                "Let attachment resources own these links, and give each group one of its own."
            ),
            *_resource(holder, _ignoring(lists)),
        ]

    def _overlap(self, holder: Resource) -> list[str]:
        """Let a replaced ASG or Classic load balancer serve until the new one does."""
        lines = [comment("Make the replacement, and attach it, before the old one goes.")]
        if not holder.creates_first or _name_prefix_if_needed(holder):
            lines += _resource(holder, [*_name_prefix_if_needed(holder), *_CREATE_FIRST])
        for attachment in self._attachments_to(holder):
            follow = [] if attachment.created else [comment(f"Refer to {holder.address}.name.")]
            lines += _resource(attachment, [*follow, *_CREATE_FIRST])
        return lines

    def _carry_over(self, asg: Resource) -> list[str]:
        note = comment("Create the new ASG with the groups that others attached to the old one.")
        claims = [claim for claim in self._removed_by[asg] if claim.inline != "traffic_source"]
        lists: dict[str, list[str]] = {}
        for claim in claims:
            hidden = asg.sensitive(INLINE_LISTS[ASG])
            lists.setdefault(claim.inline or "", []).append("..." if hidden else claim.item)
        values = {name: f"[{', '.join(map(hcl.quoted, found))}]" for name, found in lists.items()}
        lifecycle = [
            "create_before_destroy = true",
            f"ignore_changes        = [{', '.join(lists)}]",
        ]
        body = [
            *_name_prefix_if_needed(asg),
            *hcl.arguments(values),
            *hcl.block("lifecycle", lifecycle),
        ]
        return [note, *_resource(asg, body)]

    def _moves(self, block: str) -> list[str]:
        lines = [comment("In the root module: the links stay, and only their addresses change.")]
        for source, destination in self._renames[block].items():
            lines += hcl.moved(source, destination)
        return lines

    def _attachments_to(self, holder: Resource) -> list[Resource]:
        """One instance from each attachment block that refers to this ASG or Classic balancer."""
        plan = self._plan
        blocks = {
            block_of(split_address(claim.resource.address)): claim.resource
            for held in self._removed_by.get(holder, ())
            for claim in (*plan.removed[held.tie], *plan.declared.get(held.tie, ()))
            if not claim.inline and claim.resource.after
        }
        blocks.update(self._replaced_attachments.get(holder, {}))
        return list(blocks.values())

    @cached_property
    def _replaced_attachments(self) -> dict[Resource, dict[str, Resource]]:
        found: dict[Resource, dict[str, Resource]] = {}
        for resource, claims in self._removed_by.items():
            if resource.replaced and not claims[0].inline:
                for holder in self._plan.estate.holders(claims[0].tie):
                    found.setdefault(holder, {})[block_of(split_address(resource.address))] = (
                        resource
                    )
        return found

    @cached_property
    def _removed_by(self) -> dict[Resource, list[Claim]]:
        found: dict[Resource, list[Claim]] = {}
        for claims in self._plan.removed.values():
            for claim in claims:
                found.setdefault(claim.resource, []).append(claim)
        return found

    @cached_property
    def _renames(self) -> dict[str, dict[str, str]]:
        """By block, each deleted attachment and the created one that holds the same link."""
        found: dict[str, dict[str, str]] = {}
        for tie, claims in self._plan.removed.items():
            olds = (claim.resource for claim in claims if not claim.resource.created)
            news = [claim.resource for claim in self._plan.declared.get(tie, ())]
            for old in olds:
                moves = found.setdefault(block_of(split_address(old.address)), {})
                for new in news:
                    if new.type == old.type and new.created and not new.deleted:
                        moves[old.address] = new.address
                        news.remove(new)
                        break
        return found


def _name_prefix_if_needed(holder: Resource) -> list[str]:
    """The line that swaps a fixed name for a prefix, since old and new must exist at once."""
    name = holder.before.name if holder.before else None
    if not (name and holder.after and holder.after.name == name):
        return []
    stem = "name" if holder.sensitive(("name",)) else name[: _LONGEST_PREFIX[holder.type]]
    return [f"name_prefix = {hcl.quoted(stem.rstrip('-') + '-')} # in place of name"]


def _stop_replacing(attachment: Resource) -> list[str]:
    if attachment.is_tainted:
        untaint = str(command("terraform", "untaint", attachment.address))
        return [comment("Replacing it changes nothing in AWS. Clear the taint:"), comment(untaint)]
    if attributes := attachment.replaced_for:
        note = comment("This replaces the attachment with one for the same link.")
        return [note, *_resource(attachment, _ignoring(attributes))]
    return [comment(f"Plan without -replace or replace_triggered_by for {attachment.address}.")]


def _apply_twice(deposed: Resource) -> list[str]:
    return [
        comment(f"An earlier apply left a deposed copy of {deposed.address}, with the same link."),
        comment("No configuration avoids its delete. Apply with --allow-churn, which restores it."),
    ]


def _forget(attachment: Resource) -> list[str]:
    note = comment("Take the attachment out of the state, and leave its link in AWS.")
    path = split_address(attachment.address)
    # A `removed` block cannot name a single instance, or a resource that is still declared. Those
    # need `state rm`.
    if attachment.created or any(step.key for step in path):
        return [note, comment(str(command("terraform", "state", "rm", attachment.address)))]
    body = [f"from = {block_of(path)}", *hcl.block("lifecycle", ["destroy = false"])]
    return [note, *hcl.block("removed", body)]


def _ignoring(attributes: Iterable[str]) -> list[str]:
    return hcl.block("lifecycle", [f"ignore_changes = [{', '.join(attributes)}]"])


def _resource(resource: Resource, body: list[str]) -> list[str]:
    path = split_address(resource.address)
    return hcl.declaration(block_of(path[:-1]), path[-1].block, body)


def _text(lines: list[str]) -> str:
    return "\n".join(lines)
