"""Finds the ASGs that bear on a group without trying every selector on every ASG."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from retether.core.model.desired import Entry, Selector
from retether.core.model.live import Asg


class AsgIndex:
    def __init__(self, asgs: Iterable[Asg]) -> None:
        self._by_name = {asg.name: asg for asg in asgs}
        self._names = sorted(self._by_name)
        self._by_source: dict[str, list[str]] = defaultdict(list)
        self._by_tag: dict[tuple[str, str], list[str]] = defaultdict(list)
        for asg in self._by_name.values():
            for source in asg.sources:
                self._by_source[source].append(asg.name)
            for tag in asg.tags.items():
                self._by_tag[tag].append(asg.name)

    def bearing_on(self, identifier: str | None, entries: Iterable[Entry]) -> dict[str, Asg]:
        """Those that list the group, and those that its entries select."""
        names = [*self._by_source.get(identifier or "", ())]
        for entry in entries:
            for selector in entry.selectors:
                candidates = self._candidates(selector)
                names += [n for n in candidates if selector.matches(n, self._by_name[n].tags)]
        return {name: self._by_name[name] for name in names}

    def _candidates(self, selector: Selector) -> Iterable[str]:
        if selector.name:
            return [selector.name] if selector.name in self._by_name else []
        if prefix := selector.name_prefix:
            following = self._names[bisect_left(self._names, prefix) :]
            return takewhile(lambda name: name.startswith(prefix), following)
        return min((self._by_tag.get(tag, []) for tag in selector.tags), key=len, default=[])
