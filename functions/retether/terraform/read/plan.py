"""What a plan does to links: which it removes, which it still wants, and which are unknown."""

from functools import cached_property
from itertools import product
from typing import NamedTuple

from retether.terraform.read.addresses import block_of, split_address
from retether.terraform.read.estate import Ends, Estate, ends_of, inline_items
from retether.terraform.read.formats import Document, Values
from retether.terraform.read.resources import (
    ASG,
    ASG_ATTACHMENTS,
    ATTACHMENTS,
    CLASSIC,
    INLINE_LISTS,
    TARGET_GROUPS,
    Resource,
    changes_of,
)
from retether.terraform.read.ties import Claim, Tie

_ANY_PORT = -1


class Pattern(NamedTuple):
    """A link that the plan adds, with None or `_ANY_PORT` for what is not yet known."""

    identifier: str | None
    id: str | None
    port: int | None
    is_attachment: bool


class Plan:
    def __init__(self, document: Document) -> None:
        self.estate = Estate(document)
        self.removed: dict[Tie, list[Claim]] = {}
        """Each link that the apply removes, even briefly, with the claims that remove it."""
        self.declared: dict[Tie, list[Claim]] = {}
        """The links that attachments hold after the apply, or that an `authored` list holds."""
        self.authored: set[tuple[str, str]] = set()
        """(address, attribute) of each inline list that the plan sets. All its items are wanted."""
        self.pending: dict[Pattern, list[Resource]] = {}
        self._document = document
        self._named: dict[Resource, dict[Tie, Claim]] = {}
        for resource in self.estate.resources:
            if resource.type in ATTACHMENTS:
                self._read_attachment(resource)
            elif resource.type in INLINE_LISTS and resource.change.actions != ("no-op",):
                self._read_lists(resource)

    def wanting(self, tie: Tie) -> list[Claim]:
        """The claims that still want a link after the apply."""
        return self.declared.get(tie) or [
            claim
            for holder in self.estate.holders(tie)
            if (claim := self.named(holder).get(tie)) is not None
        ]

    def named(self, holder: Resource) -> dict[Tie, Claim]:
        """The links in a resource's inline lists that its configuration names.

        A refresh also copies other owners' links into those lists, so being listed is not enough.
        """
        if holder not in self._named:
            claims = self.estate.named(holder, self.estate.claims(holder, holder.after))
            self._named[holder] = {claim.tie: claim for claim in claims}
        return self._named[holder]

    def owns(self, claim: Claim) -> bool:
        """Whether the plan sets the list that holds an inline link, or names the link in it."""
        if (claim.resource.address, claim.inline) in self.authored:
            return True
        return any(claim.tie in self.named(holder) for holder in self.estate.holders(claim.tie))

    def may_want(self, claim: Claim) -> Resource | None:
        """A resource whose unknown values may turn out to be this link."""
        if not self.pending:
            return None
        site, link = claim.tie.site, claim.tie.link
        ends = product((site.identifier, None), (link.id, None), (link.port, _ANY_PORT))
        for identifier, link_id, port in ends:
            pattern = Pattern(identifier, link_id, port, link.is_attachment)
            if (identifier or link_id) and pattern in self.pending:
                return self.pending[pattern][0]
            # A new link with neither end known would match every removal. So it counts only if it
            # comes from the same block of the configuration.
            if found := self._pending_blocks.get(
                (pattern, block_of(split_address(claim.resource.address)))
            ):
                return found
        return None

    def appeared(self, claim: Claim) -> bool:
        """Whether an inline link is new since the last apply, so something else made it."""
        last = self._as_last_applied.get(claim.resource.address)
        if last is None or claim.inline is None:
            return False
        return claim.item not in inline_items(last, claim.inline)

    def successor(self, claim: Claim) -> Resource | None:
        """The resource that attaches a newly created ASG in place of the one being detached."""
        site, resource = claim.tie.site, claim.resource
        if not claim.tie.link.is_attachment:
            return None
        arrivals = self._arrivals.get(site.identifier, {})
        if resource in arrivals or resource in self._arrivals.get(None, {}):
            return resource
        # If another ASG stays attached, the group keeps serving and does not depend on the new one.
        return (
            None if site.identifier in self._groups_that_keep_an_asg else next(iter(arrivals), None)
        )

    def new_asg(self, successor: Resource) -> Resource | None:
        """The ASG that a successor attaches, or None if it could be any of several."""
        if successor.type == ASG or successor.after is None:
            return successor
        name = successor.after.autoscaling_group_name
        found = self._new_asgs.get(name) or [a for asgs in self._new_asgs.values() for a in asgs]
        return found[0] if len(found) == 1 else None

    @cached_property
    def deleted_groups(self) -> set[str | None]:
        return {
            resource.before.name if resource.type == CLASSIC else resource.before.arn
            for resource in self.estate.resources
            if (resource.type in TARGET_GROUPS or resource.type == CLASSIC)
            and resource.deleted
            and resource.before
        }

    @cached_property
    def forgotten(self) -> set[Tie]:
        """Links that Terraform stops managing without removing them from AWS."""
        return {
            claim.tie
            for resource in self.estate.resources
            if "forget" in resource.change.actions
            for claim in self.estate.claims(resource, resource.before)
        }

    def _read_attachment(self, resource: Resource) -> None:
        if resource.deleted:
            for claim in self.estate.claims(resource, resource.before):
                self.removed.setdefault(claim.tie, []).append(claim)
        if after := resource.after:
            unknown_port = resource.created and not after.port and resource.unknown("port")
            for ends in ends_of(resource.type, after):
                self._declare(ends, resource, after, unknown_port)

    def _read_lists(self, resource: Resource) -> None:
        before, after = resource.before, resource.after
        for claim in self.estate.claims(resource, before):
            # Compare each list only with itself. An ASG shows one link in two lists, and the one
            # that the plan does not change still has it afterwards.
            if resource.deleted or (
                after and claim.item not in inline_items(after, claim.inline or "")
            ):
                self.removed.setdefault(claim.tie, []).append(claim)
        if after is None:
            return
        for inline in INLINE_LISTS[resource.type]:
            unknown = resource.unknown(inline)
            if resource.created:
                # A list that the configuration leaves out is unknown until the resource exists.
                configuration = self.estate.configuration
                sets = not (unknown and configuration.omits(resource.address, inline))
            else:
                sets = (
                    unknown
                    or not before
                    or {*inline_items(before, inline)} != {*inline_items(after, inline)}
                )
            if sets:
                self._declare_list(resource, after, inline, unknown)

    def _declare_list(self, resource: Resource, after: Values, inline: str, unknown: bool) -> None:
        self.authored.add((resource.address, inline))
        for ends in ends_of(resource.type, after):
            if ends.inline == inline:
                self._declare(ends, resource, after)
        if unknown:
            is_asg = resource.type == ASG
            identifier, link_id = (None, after.name) if is_asg else (after.name, None)
            self._declare(Ends(identifier, link_id, is_asg, inline), resource, after)

    def _declare(
        self, ends: Ends, resource: Resource, after: Values, unknown_port: bool = False
    ) -> None:
        if unknown_port or not (ends.identifier and ends.id):
            port = _ANY_PORT if unknown_port else self.estate.port(ends.identifier, after)
            pattern = Pattern(ends.identifier or None, ends.id or None, port, ends.is_attachment)
            if not (port or ends.identifier or ends.is_attachment):
                pattern = pattern._replace(port=_ANY_PORT)
            self.pending.setdefault(pattern, []).append(resource)
        elif tie := self.estate.tie(ends, resource, after):
            self.declared.setdefault(tie, []).append(Claim(tie, resource, ends.inline))

    @cached_property
    def _pending_blocks(self) -> dict[tuple[Pattern, str], Resource]:
        return {
            (pattern, block_of(split_address(resource.address))): resource
            for pattern, resources in self.pending.items()
            if not (pattern.identifier or pattern.id)
            for resource in resources
        }

    @cached_property
    def _as_last_applied(self) -> dict[str, Values | None]:
        return {item.address: item.before for item in changes_of(self._document.resource_drift)}

    @cached_property
    def _new_asgs(self) -> dict[str | None, list[Resource]]:
        found: dict[str | None, list[Resource]] = {}
        for resource in self.estate.resources:
            if resource.type == ASG and resource.created and resource.after:
                found.setdefault(resource.after.name, []).append(resource)
        return found

    @cached_property
    def _arrivals(self) -> dict[str | None, dict[Resource, None]]:
        """The resources that attach a new ASG, by group. The key is None if the group is new."""
        new = self._new_asgs
        found: dict[str | None, dict[Resource, None]] = {}
        for resource in self.estate.resources if new else ():
            if resource.created and resource.after and resource.type in {ASG, *ASG_ATTACHMENTS}:
                for ends in ends_of(resource.type, resource.after):
                    if ends.id is None or ends.id in new:
                        found.setdefault(ends.identifier, {})[resource] = None
        for pattern, resources in self.pending.items():
            for resource in resources:
                if resource.type == ASG and resource.created:
                    found.setdefault(pattern.identifier, {})[resource] = None
        return found

    @cached_property
    def _groups_that_keep_an_asg(self) -> set[str]:
        return {
            claim.tie.site.identifier
            for resource in self.estate.resources
            if resource.type == ASG or resource.type in ASG_ATTACHMENTS
            for claim in self.estate.claims(resource, resource.before)
            if claim.tie not in self.removed
        }
