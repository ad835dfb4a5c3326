"""What the Python clients share. clients_test.go describes their arguments and output."""

import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUCKET = "lake"
MIB = 1 << 20
NAMES = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()

Observations = Iterator[tuple[str, object]]


@dataclass(frozen=True)
class Target:
    endpoint: str
    key: str
    secret: str
    folder: str


def noise(seed: str, size: int) -> bytes:
    return random.Random(seed).randbytes(size)


def play(scenario: Callable[[Target], Observations]) -> None:
    for argument in sys.argv[2:]:
        target = Target(*argument.split(","))
        for step, seen in scenario(target):
            print(target.folder, f"{step}: {seen!r}".replace(target.folder, "FOLDER"))
