"""Which links have been seen in place, and which went missing because something was replaced."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from retether.core.evidence.removals import Histories
from retether.core.model.desired import Entry, Selector, most_cautious
from retether.core.model.gaps import Gap, applicable, selects
from retether.core.model.links import Link
from retether.core.model.live import Asg, Live
from retether.core.records.group import GroupRecord, Vacancy
from retether.core.timing import SWAP_SECONDS

REPLACEMENT_SECONDS = 86400
"""How long before or after an ASG goes its replacement may be made."""
SEEN_AT_PRECISION_SECONDS = 1800
"""A sweep that finds nothing new writes the group's record only this often."""


def record_in_place(record: GroupRecord, entries: Sequence[Entry], live: Live) -> GroupRecord:
    """A link stays on the list while it is wanted, also when it goes missing."""
    if live.info is None:
        return record
    current, earlier = applicable(entries, live), frozenset(record.in_place)
    targets = (target.link.on(live.port) for entry in current for target in entry.targets)
    attachments = (Link.attachment(n) for n, asg in live.asgs.items() if selects(current, asg))
    keys = {link.key for link in (*targets, *attachments) if live.has(link) or link.key in earlier}
    return replace(record, in_place=tuple(sorted(keys)), incarnation=live.info.incarnation)


def record_time_of_read(record: GroupRecord, before: GroupRecord, live: Live) -> GroupRecord:
    """Every link that is in place and has no gap was there at this time."""
    is_due = record != before or live.at - record.seen_at > SEEN_AT_PRECISION_SECONDS
    return replace(record, seen_at=max(record.seen_at, live.at)) if is_due and live.info else record


def record_vacancies(histories: Histories, entries: Sequence[Entry], live: Live) -> GroupRecord:
    """Note each selector whose ASG has been deleted. Call it before the ASGs are recorded anew."""
    record, settings = histories.record, most_cautious(entry.settings for entry in entries)
    selectors = {str(selector): selector for entry in entries for selector in entry.selectors}
    vacancies = [each for each in record.vacancies if live.at - each.at < REPLACEMENT_SECONDS]
    departed = set()
    for name, known in record.asgs.items():
        link, asg = Link.attachment(name), live.asgs.get(name)
        is_same = asg and not asg.deleting and known.created_at in (0, asg.created_at)
        if is_same or link.key not in record.in_place:
            continue
        departed.add(link.key)
        if not histories[link].holding(settings):
            vacancies += [
                Vacancy(text, live.at)
                for text in known.selectors
                if text in selectors and not _has_taken_over(selectors[text], name, histories, live)
            ]
    in_place = tuple(key for key in record.in_place if key not in departed)
    return replace(record, vacancies=tuple(dict.fromkeys(vacancies)), in_place=in_place)


def record_replacements(
    histories: Histories, entries: Sequence[Entry], live: Live, absent: Mapping[Link, Gap]
) -> GroupRecord:
    """Mark the gaps that a new group, or a new ASG, has left. Call it before `record_in_place`."""
    record = histories.record
    replaced = set(_lost_with_the_group(histories, live, absent))
    vacancies = list(record.vacancies)
    for link, gap in absent.items():
        if link.is_attachment and gap.asg and link.key not in record.in_place:
            filled = [each for each in record.vacancies if _fills(gap.asg, each, entries)]
            vacancies = [each for each in vacancies if each not in filled]
            replaced |= {link} if filled else set()
    marked = {link.key: replace(histories[link].state, replaced=True) for link in replaced}
    return replace(record, links={**record.links, **marked}, vacancies=tuple(vacancies))


def _lost_with_the_group(
    histories: Histories, live: Live, absent: Mapping[Link, Gap]
) -> Iterator[Link]:
    if live.info and histories.record.incarnation not in ("", live.info.incarnation):
        for link in absent:
            state = histories[link].state
            if state.seen_at and state.missing_since == live.at:
                yield link


def _fills(asg: Asg, vacancy: Vacancy, entries: Sequence[Entry]) -> bool:
    """An ASG that has long matched the selector and never served is not a replacement."""
    selectors = (s for entry in entries for s in entry.selectors if str(s) == vacancy.selector)
    return (
        not asg.deleting
        and abs(asg.created_at - vacancy.at) < REPLACEMENT_SECONDS
        and any(selector.matches(asg.name, asg.tags) for selector in selectors)
    )


def _has_taken_over(selector: Selector, departed: str, histories: Histories, live: Live) -> bool:
    """Whether someone has just attached another such ASG, which is then the replacement."""
    known = histories.record.asgs
    after = max(known[departed].attached_since or 0.0, live.at - SWAP_SECONDS)
    return any(
        selector.matches(name, live.asgs[name].tags)
        and (name not in known or (known[name].attached_since or live.at) > after)
        and histories[Link.attachment(name)].state.ours is None
        for name in live.attached
        if name != departed
    )
