"""Making the next items on a thread while the caller works on this one."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T], count: int) -> Generator[T, None, None]:
    """`items`, of which at most `count` wait. Closing this waits for the one being made."""
    thread = ThreadPoolExecutor(1, "vidkit-embed")
    try:
        coming = deque(thread.submit(next, each, None) for each in repeat(items, count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
