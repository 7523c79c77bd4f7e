"""Trains on Fashion-MNIST from the local disk, then from a mount of a far-away bucket, and compares."""

import signal
import sys

import corpora
import harness
from harness import Report

LOADER = ["--rate", "2500", "--seed", "0"]
SHOES = ["--where", "label IN ('sandal', 'sneaker', 'boot')", "--sample", "10%", "--split", "train=80,val=20"]


def step(text: str) -> None:
    print(f"\n== {text}", file=sys.stderr, flush=True)


def print_table(local: Report, mounted: Report) -> None:
    def column(report: Report) -> list[float]:
        epochs = [epoch["s"] for epoch in report["epochs"]]
        return [report.get("mount_s", 0) + report["scan_s"], *epochs, harness.total_seconds(report)]

    print(f"\n{'':24}{'local disk':>12}{'feedfs':>12}")
    rows = ["mount and scan", "epoch 1 (cold cache)", "epoch 2", "total"]
    for row, theirs, ours in zip(rows, column(local), column(mounted), strict=True):
        print(
            f"{row:24}{theirs:10.1f} s{ours:10.1f} s" + (f"{ours / theirs:8.2f}x" if row != rows[0] else "")
        )


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the mount is removed.
    step(f"Writing Fashion-MNIST as 60,000 PNG files under {harness.WORK}")
    dataset = corpora.make("fashion", harness.WORK)
    harness.load_into_page_cache(dataset)
    step("Two shuffled epochs of ImageFolder and DataLoader on the local disk (a minute)")
    local = harness.train(dataset, LOADER)

    step(f"Serving it as {harness.SOURCE} on loopback, {harness.DELAY_MS} ms away, and mounting that")
    with harness.serve(dataset) as origin, harness.mount("feedfs", origin, harness.WORK) as mount:
        step("The same loader on the mount (a minute)")
        mounted = {"mount_s": mount.seconds, **harness.train(mount.point, LOADER, lookahead=True)}
        step("A view: a tenth of the shoes, split for training and validation")
        flags = harness.feedfs_flags(origin, mount.scratch)
        for command in (["create", "shoes", harness.SOURCE, *SHOES], ["show", "shoes"]):
            print(
                "$ feedfs view",
                " ".join(f'"{word}"' if " " in word else word for word in command),
                file=sys.stderr,
            )
            print(harness.feedfs("view", *command, *flags), end="", file=sys.stderr)
        before = origin.stats()["gets"]
        samples = harness.train(mount.point / ".views/shoes/train", [*LOADER, "--limit", "inf"])["samples"]
        downloads = origin.stats()["gets"] - before
        print(
            f"An epoch over .views/shoes/train: {samples:,} samples, {downloads} downloads.", file=sys.stderr
        )
        step("feedfs status")
        print(harness.feedfs("status", mount.point), end="", file=sys.stderr)

    if [epoch["checksum"] for epoch in mounted["epochs"]] != [epoch["checksum"] for epoch in local["epochs"]]:
        sys.exit("The mount delivered other pixels or labels than the local disk.")
    print_table(local, mounted)
    print("\nThe checksums of the pixels and labels match.")


if __name__ == "__main__":
    main()
