"""Results kept between takes by what they were made from, so that moving a key computes nothing again."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from ..arrays import Picture

Value = TypeVar("Value")


def fingerprint(picture: Picture) -> Hashable:
    return picture.shape, hashlib.sha256(np.ascontiguousarray(picture).data).digest()


class Memo(Generic[Value]):
    """Forgets what was used longest ago once it holds more than `most_bytes`. Values are shared: never change one."""

    def __init__(self, most_bytes: int, size_of: Callable[[Value], int]) -> None:
        self._most_bytes, self._size_of = most_bytes, size_of
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = make()
        with self._lock:
            self._bytes += 0 if key in self._values else self._size_of(value)
            self._values[key] = value
            while self._bytes > self._most_bytes:
                self._bytes -= self._size_of(self._values.popitem(last=False)[1])
        return value
