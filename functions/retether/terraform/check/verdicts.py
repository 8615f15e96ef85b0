"""The verdict on each link that a plan removes."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from retether.terraform.check.listings import Listings
from retether.terraform.cures.advice import Cures
from retether.terraform.read.plan import Plan
from retether.terraform.read.resources import ASG, Resource
from retether.terraform.read.ties import Claim, Tie


class Verdict(StrEnum):
    CHURN = "churn"
    UNDECIDABLE = "undecidable"
    INTENDED = "intended"


class Effect(StrEnum):
    LOST = "lost"
    GAP = "gap"
    RACE = "race"


class PlanReason(StrEnum):
    STILL_WANTED = "still_wanted"
    DETACHED_EARLY = "detached_before_replacement"
    WANTED_ELSEWHERE = "wanted_by_another_manifest"
    MADE_ELSEWHERE = "made_elsewhere"
    UNKNOWN_VALUE = "unknown_value"
    MAYBE_WANTED_ELSEWHERE = "may_be_wanted_by_another_manifest"
    NEVER_LISTED = "never_listed"
    NO_LONGER_WANTED = "no_longer_wanted"


_VERDICTS = {
    PlanReason.UNKNOWN_VALUE: Verdict.UNDECIDABLE,
    PlanReason.MAYBE_WANTED_ELSEWHERE: Verdict.UNDECIDABLE,
    PlanReason.NEVER_LISTED: Verdict.UNDECIDABLE,
    PlanReason.NO_LONGER_WANTED: Verdict.INTENDED,
}
_CONSEQUENCES = {
    Effect.LOST: "it stays out until a later apply",
    Effect.GAP: "it is out until Terraform adds it again",
    Effect.RACE: "it is lost whenever the delete runs last",
}


class Removal(Struct, frozen=True, gc=False):
    claim: Claim
    reason: PlanReason
    detail: str
    effect: Effect | None = None
    fix: str | None = None

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.reason, Verdict.CHURN)


def check(plan: Plan, listings: Listings | None = None) -> list[Removal]:
    """One verdict for each link, in the order of the plan."""
    judge = _Judge(plan, listings or Listings(), Cures(plan))
    return [judge.removal(tie, removers) for tie, removers in plan.removed.items()]


def given_up(plan: Plan, removals: Iterable[Removal]) -> set[Tie]:
    """The links that this state certainly stops wanting, even if another manifest wants them."""
    kept = (PlanReason.STILL_WANTED, PlanReason.DETACHED_EARLY, PlanReason.UNKNOWN_VALUE)
    return {
        removal.claim.tie
        for removal in removals
        # Always give up the links of a group that is being deleted. If retether attached it again,
        # the ASG would be left with a deleted group and could not launch instances.
        if removal.reason not in kept or removal.claim.tie.site.identifier in plan.deleted_groups
    }


class _Judge(Struct):
    plan: Plan
    listings: Listings
    cures: Cures

    def removal(self, tie: Tie, removers: list[Claim]) -> Removal:
        claim = removers[0] if len(removers) == 1 else min(removers, key=_attachments_first)
        if wanting := self.plan.wanting(tie):
            return self._still_wanted(removers, claim, wanting)
        successor = self.plan.successor(claim)
        if successor and not claim.resource.creates_first:
            return Removal(
                claim,
                PlanReason.DETACHED_EARLY,
                "The ASG is detached before its replacement exists, so neither serves meanwhile.",
                Effect.GAP,
                self.cures.for_early_detach(claim, successor),
            )
        if self._maybe_kept_inline(claim):
            return _unknown(claim, claim.resource)
        holder = next(iter(self.plan.estate.holders(tie)), None)
        if source := self.listings.wanted_by(tie, holder):
            return Removal(
                claim,
                PlanReason.WANTED_ELSEWHERE,
                f"The manifest {source} still wants it. If that is this state's own, pass --name.",
                Effect.LOST,
                self.cures.for_other_owner(claim),
            )
        if not successor and _survives(claim.resource) and self.plan.appeared(claim):
            return Removal(
                claim,
                PlanReason.MADE_ELSEWHERE,
                "It appeared after the last apply, so something else made it, "
                f"and {claim.inline} strips it.",
                Effect.LOST,
                self.cures.for_other_owner(claim),
            )
        return self._not_churn(claim, holder, handed_over=successor is not None)

    def _still_wanted(self, removers: list[Claim], claim: Claim, wanting: list[Claim]) -> Removal:
        # Prefer to report an inline list that removes the link, because it does so on every apply.
        claim = next((item for item in removers if not item.resource.deleted), claim)
        wanter = next((item for item in wanting if item.resource.created), wanting[0])
        if self._maybe_kept_inline(claim):
            return _unknown(claim, claim.resource)
        effect = _effect(claim.resource, wanter.resource)
        who = "Its replacement" if wanter.resource is claim.resource else wanter.resource.address
        return Removal(
            claim,
            PlanReason.STILL_WANTED,
            f"{who} still wants it, and {_CONSEQUENCES[effect]}.",
            effect,
            self.cures.for_wanted(claim, wanter),
        )

    def _maybe_kept_inline(self, claim: Claim) -> bool:
        """Whether the list's new value is unknown, but its configuration still names this link."""
        resource = claim.resource
        return bool(
            claim.inline
            and not resource.deleted
            and resource.unknown(claim.inline)
            and self.plan.estate.named(resource, [claim])
        )

    def _not_churn(self, claim: Claim, holder: Resource | None, *, handed_over: bool) -> Removal:
        asg_goes = holder is not None and holder.type == ASG and holder.deleted
        # If the ASG is deleted after its replacement is made, the two have different names. So a
        # new link that is not yet known cannot turn out to be this one.
        if not (handed_over and asg_goes) and (suspect := self.plan.may_want(claim)):
            return _unknown(claim, suspect)
        if source := self.listings.maybe_wanted_by(claim.tie, holder):
            return Removal(
                claim,
                PlanReason.MAYBE_WANTED_ELSEWHERE,
                f"The manifest {source} may want it, by a tag or a port that this plan does not "
                "show. Check that file before you apply.",
            )
        if not claim.resource.deleted and self.listings.never_listed(claim.tie):
            return Removal(
                claim,
                PlanReason.NEVER_LISTED,
                f"This state's manifest never listed it, so {claim.inline} may have absorbed it "
                "from another owner. Check who made it before you apply.",
            )
        return Removal(claim, PlanReason.NO_LONGER_WANTED, "Nothing wants it after this plan.")


def _unknown(claim: Claim, suspect: Resource) -> Removal:
    return Removal(
        claim,
        PlanReason.UNKNOWN_VALUE,
        f"A value of {suspect.address} is known only after the apply. "
        "If it turns out to be this link, the removal is churn.",
    )


def _attachments_first(claim: Claim) -> tuple[bool, bool]:
    """An attachment owns its link, while an inline list may have copied it on a refresh."""
    return claim.inline is not None, claim.resource.deleted


def _survives(resource: Resource) -> bool:
    """Whether a resource that could have kept the link is still at this address after the apply."""
    return not resource.deleted or (resource.type == ASG and resource.created)


def _effect(remover: Resource, wanter: Resource) -> Effect:
    if not wanter.created or remover.creates_first or wanter.creates_first:
        return Effect.LOST
    return Effect.GAP if remover.replaced or wanter.replaced else Effect.RACE
