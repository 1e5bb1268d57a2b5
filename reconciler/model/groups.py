from collections.abc import Iterable


def gather[K, V](pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """Returns the values of each key. Keys and values keep their order."""
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
