"""How each library converts a dataset and loads it, shuffled, from a folder or from S3.

Each imports its packages only in its own environment. One that cannot filter gives every sample.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, Subset

from landscape import samples
from landscape.samples import ANNOTATIONS, BATCH, SIDE, SUBSET, prepare, prepare_record, record

# For formats that have no default. For RANDOM that is 40 MB, where the others take 64.
SHARD_SAMPLES = 1000
KEYS = {"aws_access_key_id": "any", "aws_secret_access_key": "any"}

Listed = list[tuple[Path, int, bytes]]


@dataclass(frozen=True)
class Job:
    place: str  # A folder, or an s3:// URL.
    endpoint: str  # Empty for a folder.
    cache: str
    workers: int
    subset: bool

    def wants(self, label: Any) -> bool:
        return not self.subset or int(label) < SUBSET

    @property
    def fsspec(self) -> dict[str, Any]:
        return {"anon": True, "endpoint_url": self.endpoint} if self.endpoint else {}


class Library:
    packages: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # Imported before the clock starts.
    converts = True
    has_remote = True
    reads_folders = True

    def convert(self, listed: Listed, out: Path) -> None:
        raise NotImplementedError

    def load(self, job: Job) -> Any:
        """Batches of pixels, labels and more. It is iterated once an epoch."""
        raise NotImplementedError


class PyTorch(Library):
    packages, modules = ("pycocotools",), ("pycocotools.coco",)
    converts = has_remote = False

    def load(self, job: Job) -> Any:
        from torchvision.datasets import CocoDetection, ImageFolder

        root = Path(job.place)
        if (root / ANNOTATIONS).exists():
            dataset = CocoDetection(root / "images", str(root / ANNOTATIONS), lambda image: image)
            dataset.transforms = lambda image, boxes: prepare(image, *samples.target_of(boxes))[:2]
            labels = [samples.target_of(dataset.coco.imgToAnns[each])[0] for each in dataset.ids]
        else:
            dataset = ImageFolder(root, lambda image: prepare(image, 0)[0])
            labels = dataset.targets
        if job.subset:
            dataset = Subset(dataset, [index for index, label in enumerate(labels) if job.wants(label)])
        return DataLoader(dataset, BATCH, shuffle=True, num_workers=job.workers)


def targets_of(paths: list[str], read_annotations: Callable[[], str]) -> dict[str, samples.Target]:
    if ANNOTATIONS in paths:
        return samples.targets_in(read_annotations())
    classes = sorted({os.path.dirname(path) for path in paths})
    return {path: (classes.index(os.path.dirname(path)), b"") for path in paths}


class TorchData(Library):
    """Its last release with DataPipes."""

    packages, modules = ("torchdata==0.9.0", "s3fs"), ("torchdata.datapipes.iter", "s3fs")
    converts = False

    def load(self, job: Job) -> Any:
        import fsspec
        from torchdata.datapipes.iter import IterableWrapper

        store, root = fsspec.url_to_fs(job.place, **job.fsspec)
        paths = [path[len(root) + 1 :] for path in store.find(root)]
        targets = targets_of(paths, lambda: store.read_text(f"{root}/{ANNOTATIONS}"))
        wanted = {f"{job.place}/{path}": target for path, target in targets.items() if job.wants(target[0])}
        pipe = IterableWrapper(list(wanted)).shuffle(buffer_size=len(wanted)).sharding_filter()
        pipe = pipe.open_files_by_fsspec("rb", **job.fsspec).map(
            lambda file: prepare(file[1].read(), *wanted[file[0]])
        )
        return DataLoader(pipe, BATCH, shuffle=True, num_workers=job.workers)


class WebDataset(Library):
    packages = modules = ("webdataset",)

    def convert(self, listed: Listed, out: Path) -> None:
        import webdataset

        with webdataset.ShardWriter(f"{out}/%04d.tar", SHARD_SAMPLES, encoder=False) as writer:
            for sample in listed:
                writer.write(record(sample) | {"__key__": sample[0].stem, "label": str(sample[1]).encode()})
        (out / "count").write_text(str(len(list(out.iterdir()))))

    def load(self, job: Job) -> Any:
        import webdataset

        base = job.place.replace("s3:/", job.endpoint)
        count = int(webdataset.gopen(f"{base}/count").read())
        shards = [f"{base}/{shard:04}.tar" for shard in range(count)]
        dataset = webdataset.WebDataset(
            shards, shardshuffle=count, cache_dir=job.cache if job.endpoint else None, empty_check=False
        )
        dataset = dataset.select(lambda each: job.wants(each["label"])).shuffle(1000).map(prepare_record)
        return DataLoader(dataset, BATCH, num_workers=job.workers)


class Squirrel(Library):
    packages, modules = (
        ("squirrel-core", "s3fs"),
        ("squirrel.driver", "squirrel.iterstream.torch_composables", "s3fs"),
    )

    def convert(self, listed: Listed, out: Path) -> None:
        from squirrel.driver import MessagepackDriver

        store = MessagepackDriver(str(out)).store
        for begin in range(0, len(listed), SHARD_SAMPLES):
            store.set([record(sample) for sample in listed[begin : begin + SHARD_SAMPLES]], f"{begin:07}")

    def load(self, job: Job) -> Any:
        from squirrel.driver import MessagepackDriver
        from squirrel.iterstream.torch_composables import SplitByWorker, TorchIterable

        driver = MessagepackDriver(job.place, storage_options=job.fsspec)
        stream = driver.get_iter(shuffle_key_buffer=1, shuffle_item_buffer=1000, key_hooks=[SplitByWorker])
        stream = stream.filter(lambda each: job.wants(each["label"])).map(prepare_record)
        return DataLoader(stream.compose(TorchIterable), BATCH, num_workers=job.workers)


class LitData(Library):
    packages = modules = ("litdata",)

    def convert(self, listed: Listed, out: Path) -> None:
        import litdata

        litdata.optimize(
            record,
            listed,
            str(out),
            chunk_bytes="64MB",
            num_workers=1,
            reorder_files=False,
            start_method="fork",
        )

    def load(self, job: Job) -> Any:
        import litdata

        # It has no setting for a store without TLS.
        litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
        remote = {"cache_dir": job.cache, "storage_options": KEYS | {"endpoint_url": job.endpoint}}
        dataset = litdata.StreamingDataset(
            job.place, shuffle=True, transform=prepare_record, **(remote if job.endpoint else {})
        )
        return litdata.StreamingDataLoader(dataset, batch_size=BATCH, num_workers=job.workers)


class Prepared(IterableDataset):  # type: ignore[misc]
    def __init__(self, records: Iterable[Any], job: Job) -> None:
        self.records, self.job = records, job

    def __iter__(self) -> Iterator[Any]:
        return (prepare_record(each) for each in self.records if self.job.wants(each["label"]))


class Mosaic(Library):
    packages, modules = ("mosaicml-streaming",), ("streaming",)

    def convert(self, listed: Listed, out: Path) -> None:
        import streaming

        with streaming.MDSWriter(
            out=str(out), columns={"image": "bytes", "label": "int", "boxes": "bytes"}
        ) as writer:
            for sample in listed:
                writer.write(record(sample))

    def load(self, job: Job) -> Any:
        import streaming

        os.environ["S3_ENDPOINT_URL"] = job.endpoint
        streaming.base.util.clean_stale_shared_memory()
        places = {"remote": job.place, "local": job.cache} if job.endpoint else {"local": job.place}
        dataset = streaming.StreamingDataset(shuffle=True, batch_size=BATCH, **places)
        # Else the forked workers share the connection that fetched the index, and hang on it for a minute.
        dataset.streams[0]._downloader.clean_up()
        return DataLoader(Prepared(dataset, job), BATCH, num_workers=job.workers)


class DeepLake(Library):
    packages = modules = ("deeplake",)

    def convert(self, listed: Listed, out: Path) -> None:
        import deeplake

        dataset = deeplake.create(str(out))
        for name, kind in {"image": "bytes", "label": "int32", "boxes": "bytes"}.items():
            dataset.add_column(name, kind)
        for begin in range(0, len(listed), SHARD_SAMPLES):
            dataset.append([record(sample) for sample in listed[begin : begin + SHARD_SAMPLES]])
        dataset.commit()

    def load(self, job: Job) -> Any:
        import deeplake

        keys = KEYS | {"endpoint_url": job.endpoint, "aws_region": "us-east-1", "s3_force_path_style": "true"}
        dataset = deeplake.open_read_only(job.place, keys if job.endpoint else None)
        if job.subset:
            dataset = dataset.query(f"SELECT * WHERE label < {SUBSET}")
        return DataLoader(dataset.pytorch(prepare_record), BATCH, shuffle=True, num_workers=job.workers)


def prepare_from_hub(sample: Any) -> list[Any]:
    parts = prepare(np.asarray(sample["image"]), sample["label"].item(), sample["boxes"].tobytes())
    return [torch.as_tensor(part) for part in parts]


class Hub(Library):
    """Its last release before it became Deep Lake."""

    packages, modules = ("hub==2.8.4", "numpy<2"), ("hub",)

    def convert(self, listed: Listed, out: Path) -> None:
        import hub

        with hub.empty(str(out)) as dataset:
            dataset.create_tensor("image", "image", sample_compression=listed[0][0].suffix[1:])
            dataset.create_tensor("label", "class_label")
            dataset.create_tensor("boxes")
            for path, label, boxes in listed:
                dataset.append(
                    {
                        "image": hub.read(str(path)),
                        "label": label,
                        "boxes": np.frombuffer(boxes or bytes(4), np.float32),
                    }
                )

    def load(self, job: Job) -> Any:
        import hub
        from torch.utils.data import default_collate

        dataset = hub.load(
            job.place, read_only=True, creds=KEYS | {"endpoint_url": job.endpoint} if job.endpoint else None
        )
        if job.subset:
            dataset = dataset[np.flatnonzero(dataset.label.numpy() < SUBSET).tolist()]
        return dataset.pytorch(
            prepare_from_hub,
            num_workers=job.workers,
            batch_size=BATCH,
            shuffle=True,
            collate_fn=default_collate,
        )


class Ffcv(Library):
    """It stores pictures encoded anew, and no boxes, whose number varies."""

    packages, modules = ("ffcv", "numba", "opencv-python-headless"), ("ffcv.loader", "ffcv.transforms")
    has_remote = False

    def convert(self, listed: Listed, out: Path) -> None:
        from ffcv.fields import IntField, RGBImageField
        from ffcv.writer import DatasetWriter
        from PIL import Image

        class Pictures:
            def __len__(self) -> int:
                return len(listed)

            def __getitem__(self, index: int) -> tuple[Any, int]:
                return Image.open(listed[index][0]).convert("RGB"), listed[index][1]

        fields = {"image": RGBImageField("jpg", jpeg_quality=75), "label": IntField()}
        DatasetWriter(f"{out}/all.beton", fields).from_indexed_dataset(Pictures())
        np.save(out / "labels.npy", [label for _, label, _ in listed])

    def load(self, job: Job) -> Any:
        from ffcv.fields.decoders import CenterCropRGBImageDecoder, IntDecoder
        from ffcv.loader import Loader, OrderOption
        from ffcv.transforms import Squeeze, ToTensor

        steps = {
            "image": [CenterCropRGBImageDecoder((SIDE, SIDE), 0.1), ToTensor()],
            "label": [IntDecoder(), ToTensor(), Squeeze()],
        }
        indices = np.flatnonzero(np.load(f"{job.place}/labels.npy") < SUBSET) if job.subset else None
        workers = min(max(1, job.workers), os.cpu_count() or 1)
        return Loader(
            f"{job.place}/all.beton",
            BATCH,
            workers,
            order=OrderOption.RANDOM,
            indices=indices,
            pipelines=steps,
            drop_last=False,
        )


class S3Connector(Library):
    """Amazon's connector for PyTorch. It reads only from S3, so its time on a disk is the DataLoader's."""

    packages = modules = ("s3torchconnector",)
    converts = reads_folders = False

    def load(self, job: Job) -> Any:
        from s3torchconnector import S3ClientConfig, S3MapDataset

        settings = S3ClientConfig(throughput_target_gbps=100, unsigned=True, force_path_style=True)
        files = S3MapDataset.from_prefix(
            f"{job.place}/", region="us-east-1", endpoint=job.endpoint, s3client_config=settings
        )
        paths = [each.key.partition("/")[2] for each in files._dataset_bucket_key_pairs]
        targets = targets_of(paths, lambda: files[paths.index(ANNOTATIONS)].read().decode())
        wanted = [
            index for index, path in enumerate(paths) if path in targets and job.wants(targets[path][0])
        ]
        files._transform = lambda file: prepare(file.read(), *targets[file.key.partition("/")[2]])
        return DataLoader(Subset(files, wanted), BATCH, shuffle=True, num_workers=job.workers)


class Lance(Library):
    packages, modules = ("pylance",), ("lance", "pyarrow")

    def convert(self, listed: Listed, out: Path) -> None:
        import lance
        import pyarrow

        lance.write_dataset(pyarrow.Table.from_pylist([record(sample) for sample in listed]), out)

    def load(self, job: Job) -> Any:
        # Lance is not safe to fork, so its docs have the workers spawned, and kept.
        workers = {"multiprocessing_context": "spawn", "persistent_workers": True} if job.workers else {}
        return DataLoader(LanceRows(job), BATCH, shuffle=True, num_workers=job.workers, **workers)


class LanceRows:
    """A batch is one `take`, as in lance.torch.data.SafeLanceDataset."""

    def __init__(self, job: Job) -> None:
        self.job, self.table = job, None
        table = self.open()
        self.rows = np.arange(table.count_rows())
        if job.subset:
            self.rows = np.flatnonzero(table.to_table(["label"])["label"].to_numpy() < SUBSET)

    def open(self) -> Any:
        import lance

        store = KEYS | {"aws_endpoint": self.job.endpoint, "aws_region": "us-east-1", "allow_http": "true"}
        return lance.dataset(self.job.place, storage_options=store if self.job.endpoint else None)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, indices: list[int]) -> list[Any]:
        table = self.table = self.open() if self.table is None else self.table
        return [prepare_record(each) for each in table.take(self.rows[indices]).to_pylist()]


LIBRARIES: dict[str, Library] = {
    each.__name__.lower(): each()
    for each in (
        PyTorch,
        TorchData,
        Hub,
        DeepLake,
        Ffcv,
        WebDataset,
        Squirrel,
        LitData,
        Mosaic,
        S3Connector,
        Lance,
    )
}
