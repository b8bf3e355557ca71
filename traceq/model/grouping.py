"""Sorts things into lists by a key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> defaultdict[Key, list[Item]]:
    """In the order in which they come. A key that none has gives an empty list."""
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def ranges(weights: Sequence[int], most: float) -> Iterator[range]:
    """Of neighbours that weigh no more than `most` together, or of one that weighs more."""
    start = total = 0
    for position, weight in enumerate(weights):
        if total and total + weight > most:
            yield range(start, position)
            start, total = position, 0
        total += weight
    if weights:
        yield range(start, len(weights))
