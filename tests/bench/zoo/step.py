"""The training step that the zoo's scripts share: a sleep, as a GPU's looks to the CPU, and a checksum."""

import json
import random
import time
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch


class Step:
    def __init__(self, rate: float, samples: int) -> None:
        self.rate, self.samples = rate, samples
        self.population = 0  # The samples of the whole dataset, if a script says.
        self.begin()

    def begin(self) -> None:
        """At the beginning of the epoch that is timed."""
        self.seen = self.checksum = 0
        self.began = self.ended = time.monotonic()

    def __call__(self, inputs: Any, labels: Any) -> bool:
        """Returns whether that was the last."""
        if self.seen < self.samples:
            for tensor in (inputs[..., ::4, ::4], labels):
                self.checksum = zlib.crc32(np.ascontiguousarray(tensor).tobytes(), self.checksum)
            self.seen += len(inputs)
            time.sleep(len(inputs) / self.rate)
            self.ended = time.monotonic()
        return self.seen >= self.samples

    def train(self, batches: Iterable[Any]) -> None:
        self.begin()
        for batch in batches:
            if self(*batch):
                break

    def report(self) -> None:
        draws = [random.random(), np.random.rand(), torch.rand(()).item()]
        same = {"samples": self.seen, "checksum": self.checksum, "next_random_numbers": draws}
        seconds = round(self.ended - self.began, 2)
        print("\n" + json.dumps({"seconds": seconds, "population": self.population, "same": same}))
