"""The links that a state or a plan wants, ready for a manifest, and those left out."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from retether.core.model.desired import Entry, Mode, Selector, Settings, WantedTarget
from retether.core.text import count
from retether.manifest.parse import ManifestError, parse
from retether.manifest.schema import VERSION, Manifest
from retether.manifest.write import dump, manifest_of
from retether.terraform.read.estate import Estate, ends_of
from retether.terraform.read.plan import Plan
from retether.terraform.read.ties import UNCLEAR, Claim, Key, Links, Place

ABSORBED = (
    "an inline list also shows other owners' links, and nothing proves these to be its own. "
    "Give each an attachment resource, or refer to it directly in the list and use a plan"
)
NOT_YET_KNOWN = "it is known only after the apply"
NOT_A_GROUP = "its traffic source is not a target group or a Classic load balancer"
INVALID = "a manifest cannot hold it, because a name or an id is not one that AWS accepts"


class Skip(NamedTuple):
    address: str
    why: str


class Inventory(NamedTuple):
    claims: list[Claim]
    skipped: list[Skip]

    def home(self, choice: Place, likely_region: str | None = None) -> Place:
        """The account and Region for the manifest, among those that fit `choice`.

        A known account comes first, then the likely Region, then the place with most links.
        """
        places = Counter(claim.tie.site.place for claim in self.claims)
        ranked = sorted(
            (p for p in places if p.fits(choice) and UNCLEAR not in (p.account, p.region)),
            key=lambda p: (not p.account, p.region != likely_region, -places[p], str(p)),
        )
        best = ranked[0] if ranked else choice
        return Place(choice.account or best.account, choice.region or best.region)

    def links(self, home: Place) -> tuple[Links, list[Skip]]:
        """The links for the manifest of one account and Region, and those that were skipped."""
        skipped = list(self.skipped)
        here: dict[Key, Claim] = {}
        for claim in self.claims:
            if (place := claim.tie.site.place).fits(home):
                here.setdefault(claim.tie.key, claim)
            else:
                why = f"it is in {place}, and this manifest is for {str(home) or 'another'}"
                skipped.append(Skip(claim.resource.address, why))
        links = {key: _wanted(claim) for key, claim in here.items()}
        # Skip invalid links. A single one would break the manifest, and then it would protect
        # nothing.
        for key in list(_invalid(list(links.items()))):
            skipped.append(Skip(here[key].resource.address, INVALID))
            del links[key]
        return links, skipped


def take_stock(
    estate: Estate, owns: Callable[[Claim], bool] = lambda _: False, leaving: Container[Key] = ()
) -> Inventory:
    """Every attachment's link, and each inline link for which `owns` is true.

    Other inline links are reported as skipped, except those that are `leaving`. An inline list goes
    on showing a removed link until the next refresh, so those are expected.
    """
    claims: list[Claim] = []
    doubtful: list[Claim] = []
    skipped = []
    for resource in estate.resources:
        if not (values := resource.after):
            continue
        for ends in ends_of(resource.type, values):
            tie = estate.tie(ends, resource, values)
            if tie is None or (resource.created and not ends.inline and resource.unknown("port")):
                known = tie is None and ends.identifier and ends.id
                skipped.append(Skip(resource.address, NOT_A_GROUP if known else NOT_YET_KNOWN))
                continue
            claim = Claim(tie, resource, ends.inline)
            (doubtful if claim.inline and not owns(claim) else claims).append(claim)
    held = {claim.tie for claim in claims}
    unproven = {c.tie: c.resource for c in doubtful if not (c.tie in held or c.tie.key in leaving)}
    return Inventory(claims, skipped + [Skip(r.address, ABSORBED) for r in unproven.values()])


def take_stock_of_plan(plan: Plan) -> Inventory:
    found = take_stock(plan.estate, plan.owns, {tie.key for tie in plan.removed})
    listed = {skip.address for skip in found.skipped if skip.why == NOT_YET_KNOWN}
    unknown = {resource.address for resources in plan.pending.values() for resource in resources}
    return Inventory(
        found.claims, found.skipped + [Skip(a, NOT_YET_KNOWN) for a in sorted(unknown - listed)]
    )


def explained(skipped: Iterable[Skip]) -> list[str]:
    counts = Counter(skipped)
    return [f"Skipped {count(counts[s], 'link')} of {s.address}: {s.why}." for s in sorted(counts)]


def blank(home: Place, mode: Mode = Mode.OBSERVE) -> Manifest:
    return Manifest(version=VERSION, mode=mode, account=home.account, region=home.region)


def entry_for(key: Key, wanted: WantedTarget, settings: Settings) -> Entry:
    group, link = key
    if link.is_attachment:
        return Entry(group, settings, "", selectors=(Selector(link.id),))
    return Entry(group, settings, "", targets=(wanted,))


def manifest_with(links: Links, base: Manifest) -> Manifest:
    settings = base.settings
    return manifest_of((entry_for(key, link, settings) for key, link in links.items()), base)


def _wanted(claim: Claim) -> WantedTarget:
    values = claim.resource.after
    if claim.inline or values is None:
        return WantedTarget(claim.tie.link)
    # If the resource gives no port, write none. The target then follows the group's port, even if
    # the group is recreated with another.
    link = claim.tie.link if values.port else replace(claim.tie.link, port=None)
    return WantedTarget(link, values.availability_zone or None, values.quic_server_id or None)


def _invalid(links: list[tuple[Key, WantedTarget]]) -> Iterator[Key]:
    """The links that the manifest parser rejects, found by bisection."""
    try:
        manifest = manifest_with(dict(links), blank(Place()))
        parse(dump(manifest).encode(errors="replace"), "")
    except ManifestError:
        if len(links) == 1:
            yield links[0][0]
        else:
            yield from _invalid(links[: len(links) // 2])
            yield from _invalid(links[len(links) // 2 :])
