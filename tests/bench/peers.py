"""The other mounts: how each is installed, and its fastest settings for a cold read."""

import base64
import csv
import functools
import json
import os
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

# Those that serve loose files.
NAMES = ("gcsfuse", "mountpoint", "rclone", "s3fs")
OFFLINE = "FEEDFS_BENCH_OFFLINE"  # It is set where there is no network but loopback.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    # gcsfuse's tracing looks for credentials even when it is off. With this, it gives up at once.
    "GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent",
    "AWS_ACCESS_KEY_ID": "any",
    "AWS_SECRET_ACCESS_KEY": "any",
}
# The program, and the command that installs it below the folder {}.
PROGRAMS = {
    "gcsfuse": ("gcsfuse", "env GOBIN={}/bin go install github.com/googlecloudplatform/gcsfuse/v3@v3.11.4"),
    "mountpoint": (
        "mount_from_config",
        "cargo install --root {} mountpoint-s3-fs@0.12.0 --example mount_from_config "
        "--features manifest,event_log",
    ),
    "rclone": ("rclone", "micromamba create -qy -p {} --override-channels -c conda-forge rclone"),
}


def install(name: str, work: Path) -> str | None:
    """Returns its program, or None if that cannot be had. One with no recipe is taken from PATH."""
    if name not in PROGRAMS:
        return shutil.which(name)
    (program, recipe), folder = PROGRAMS[name], work / "peers" / name
    command = [word.format(folder) for word in recipe.split()]
    if not (folder / "bin" / program).exists() and not os.environ.get(OFFLINE) and shutil.which(command[0]):
        subprocess.run(command)
    return shutil.which(f"{folder}/bin/{program}")


def require(names: list[str], work: Path) -> None:
    if missing := [name for name in names if not install(name, work)]:
        sys.exit(f"{missing[0]} could not be installed; {__file__} tells what it needs")


@dataclass(frozen=True)
class Peer:
    """A mount of s3://data/train that is about to be made."""

    name: str
    url: str
    scratch: Path
    point: Path
    cache_bytes: int | None

    @property
    def root(self) -> Path:
        return self.point / "train" if self.name == "mountpoint" else self.point

    def command(self, work: Path) -> list[str]:
        if self.name in ("gcsfuse", "mountpoint") and not os.environ.get(OFFLINE):
            raise RuntimeError(
                f"{self.name} may look for a cloud; call environments.leave_the_network() first"
            )
        kind = self.name.partition("-")[0]
        program = install(kind, work)
        if not program:
            raise FileNotFoundError(f"{kind} could not be installed")
        return [program, *getattr(self, kind)()]

    def gcsfuse(self) -> list[str]:
        """With the settings of its profile aiml-training, which --disable-autoconfig leaves out."""
        megabytes = self.cache_bytes >> 20 if self.cache_bytes else -1
        flags = (
            "--foreground --disable-autoconfig --anonymous-access --enable-hns=false --log-severity=error "
            "--implicit-dirs --metadata-cache-ttl-secs=-1 --metadata-cache-negative-ttl-secs=-1 "
            "--stat-cache-max-size-mb=-1 --kernel-list-cache-ttl-secs=-1 -o ro --only-dir=train "
            "--experimental-metadata-prefetch-on-mount=sync --experimental-enable-dentry-cache "
            f"--custom-endpoint={self.url}/storage/v1/ --file-cache-max-size-mb={megabytes}"
        )
        return [*flags.split(), f"--cache-dir={self.scratch}/cache", "data", str(self.point)]

    def mountpoint(self) -> list[str]:
        """It mounts from a manifest, which is made here, before the clock starts."""
        manifest, everything = self.scratch / "manifest.csv", bytearray()
        with open(manifest, "w", newline="") as file:
            for key, etag, size in self.objects():
                everything += (fields := (key + etag).encode() + size.to_bytes(8, "big"))
                csv.writer(file).writerow([key, etag, size, crc32c(fields)])
        channel = {"directory_name": "train", "bucket_name": "data", "prefix": "train/"}
        channel |= {"manifest_path": str(manifest), "manifest_checksum": crc32c(everything)}
        (self.scratch / "cache").mkdir()
        settings = {
            "config_version": "0.0.1",
            "mountpoint": str(self.point),
            **dict.fromkeys(["metadata_store_dir", "event_log_dir"], str(self.scratch)),
            "region": "us-east-1",
            "endpoint_url": self.url,
            "throughput_config": {"type": "Explicit", "throughput": 100},
            "memory_limit_bytes": 4 << 30,
            "max_threads": 64,
            "loglevel": "error,awscrt=off",
            "disk_cache": {"path": str(self.scratch / "cache"), "limit_bytes": self.cache_bytes},
            "channels": [channel],
        }
        (self.scratch / "config.json").write_text(json.dumps(settings))
        return ["--config", str(self.scratch / "config.json")]

    def rclone(self) -> list[str]:
        """Its disk cache halves its speed."""
        remote = f":s3,provider=Other,no_head_object=true,endpoint='{self.url}':data/train"
        flags = (
            "--daemon --read-only --config= --vfs-cache-mode=off --use-server-modtime --dir-cache-time=24h "
            "--attr-timeout=24h --vfs-read-chunk-streams=32 --vfs-read-chunk-size=8M"
        )
        return ["mount", remote, str(self.point), *flags.split()]

    def s3fs(self) -> list[str]:
        options = (
            f"ro,url={self.url},use_path_request_style,public_bucket=1,use_cache={self.scratch / 'cache'},"
            "complement_stat,max_stat_cache_size=2000000,multireq_max=200,parallel_count=30"
        )
        return ["data:/train", str(self.point), "-o", options]

    def ratarmount(self) -> list[str]:
        base = f"{self.url}/data/train" if self.name == "ratarmount-http" else "s3://data/train"
        archives = [f"{base}/{key}" for key, _, _ in self.objects()]
        return [
            "--foreground",
            f"--index-folders={self.scratch}",
            "--parallelization=0",
            *archives,
            str(self.point),
        ]

    def objects(self) -> Iterator[tuple[str, str, int]]:
        """Keys below the prefix, with their ETags and sizes."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        query = {"list-type": "2", "prefix": "train/"}
        while True:
            with direct.open(f"{self.url}/data?{urllib.parse.urlencode(query)}") as reply:
                page = ElementTree.parse(reply).getroot()
            for each in page.iterfind("{*}Contents"):
                key, etag, size = (each.findtext("{*}" + name, "") for name in ("Key", "ETag", "Size"))
                yield key.removeprefix("train/"), etag, int(size)
            query["continuation-token"] = page.findtext("{*}NextContinuationToken", "")
            if not query["continuation-token"]:
                return


@functools.cache
def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


def crc32c(data: bytes | bytearray) -> str:
    """In Base64."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _crc_of_byte((crc ^ byte) & 0xFF)
    return base64.b64encode((crc ^ 0xFFFFFFFF).to_bytes(4, "big")).decode()
