"""One conversion or two epochs, in a library's own environment. Its last line is its figures, as JSON."""

import importlib
import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from landscape import samples
from landscape.libraries import LIBRARIES, Job


def epoch(batches: Iterable[Any], job: Job, start: float, rate: float, limit: float) -> dict[str, Any]:
    """The training step is a sleep, as a GPU's looks to the CPU."""
    seen, checksum, first = 0, 0, None
    remaining = iter(batches)  # It is kept, so that ending the workers of a cut epoch is not timed.
    for pixels, labels, *_ in remaining:
        first = first or time.monotonic() - start
        if job.subset:
            pixels, labels = pixels[labels < samples.SUBSET], labels[labels < samples.SUBSET]
        seen += len(labels)
        checksum += int((pixels.flatten(1).sum(1) * (labels + 1)).sum())
        time.sleep(len(labels) / rate)
        if time.monotonic() - start > limit:
            break
    return {"s": time.monotonic() - start, "first_batch_s": first, "samples": seen, "checksum": checksum}


def main() -> None:
    request = json.loads(sys.argv[1])
    library = LIBRARIES[request["library"]]
    for name in library.modules:
        importlib.import_module(name)
    torch.set_num_threads(1)
    start, epochs = time.monotonic(), []
    if "out" in request:
        library.convert(samples.listed(Path(request["source"])), Path(request["out"]))
    else:
        job = Job(**request["job"])
        batches = library.load(job)
        epochs.append(epoch(batches, job, start, request["rate"], request["limit"]))
        if epochs[0]["s"] < request["limit"]:
            epochs.append(epoch(batches, job, time.monotonic(), request["rate"], request["limit"]))
    print("\n" + json.dumps({"s": time.monotonic() - start, "epochs": epochs}), flush=True)


if __name__ == "__main__":
    main()
