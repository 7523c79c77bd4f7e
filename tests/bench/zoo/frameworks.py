"""Scripts whose loaders a framework builds, rebuilds or checkpoints. None of them knows of feedfs."""

import glob
import itertools
import logging
import tempfile
from typing import Any

import torch
from plain import AUGMENT, label_of, pictures
from step import Step
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder


def hf_datasets(root: str, step: Step) -> None:
    import datasets
    from accelerate import Accelerator

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        return {"pixels": [AUGMENT(image.convert("RGB")) for image in rows["image"]], "label": rows["label"]}

    paths = pictures(root)
    dataset = datasets.Dataset.from_dict({"image": paths, "label": [*map(label_of, paths)]})
    dataset = dataset.cast_column("image", datasets.Image()).with_transform(transform)
    loader = Accelerator().prepare(DataLoader(dataset, 64, shuffle=True, num_workers=4))
    step.train((batch["pixels"], batch["label"]) for batch in _lazily(loader))


def _lazily(loader: Any) -> Any:
    """A generator expression would start the loader before the clock."""
    yield from loader


def accelerate_ddp(root: str, step: Step) -> None:
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(DataLoader(ImageFolder(root, AUGMENT), 32, shuffle=True, num_workers=2))
    step.train(accelerator.skip_first_batches(loader, 3))
    accelerator.wait_for_everyone()


def _lightning(step: Step, **options: Any) -> tuple[Any, Any]:
    import lightning

    logging.disable(logging.INFO)

    class Model(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def on_train_start(self) -> None:
            step.begin()

        on_predict_start = on_train_start

        def training_step(self, batch: Any, _: int) -> Any:
            self.trainer.should_stop = step(*batch)
            return self.layer(batch[1].float()[:, None]).mean()

        def predict_step(self, batch: Any, _: int) -> None:
            step(*batch)

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    return lightning.Trainer(accelerator="cpu", max_epochs=1, **quiet | options), Model()


def lightning_ddp(root: str, step: Step) -> None:
    trainer, model = _lightning(step, strategy="ddp", devices=2)
    trainer.fit(model, DataLoader(ImageFolder(root, AUGMENT), 32, shuffle=True, num_workers=2))


def lightning_predict(root: str, step: Step) -> None:
    trainer, model = _lightning(step, limit_predict_batches=-(-step.samples // 64))
    trainer.predict(
        model, DataLoader(ImageFolder(root, AUGMENT), 64, num_workers=4), return_predictions=False
    )


def _stateful_loader(root: str) -> Any:
    from torchdata.stateful_dataloader import StatefulDataLoader

    return StatefulDataLoader(ImageFolder(root, AUGMENT), 64, shuffle=True, num_workers=4)


def lightning_resume(root: str, step: Step) -> None:
    from lightning.pytorch.callbacks import ModelCheckpoint

    with tempfile.TemporaryDirectory() as folder:
        saver = ModelCheckpoint(folder, "last", every_n_train_steps=3)
        trainer, model = _lightning(step, max_steps=4, callbacks=[saver], enable_checkpointing=True)
        trainer.fit(model, _stateful_loader(root))
        trainer, model = _lightning(step)
        trainer.fit(model, _stateful_loader(root), ckpt_path=f"{folder}/last.ckpt")


def stateful_resume(root: str, step: Step) -> None:
    first, second = _stateful_loader(root), _stateful_loader(root)
    list(itertools.islice(first, 3))
    second.load_state_dict(first.state_dict())
    del first
    step.train(second)


def transformers_trainer(root: str, step: Step) -> None:
    import transformers

    class Model(torch.nn.Linear):  # type: ignore[misc]
        def forward(self, pixels: Any, labels: Any) -> dict[str, Any]:
            step(pixels, labels)
            return {"loss": super().forward(labels.float()[:, None]).mean()}

    class Clock(transformers.TrainerCallback):  # type: ignore[misc]
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            step.begin()

    def collate(samples: list[Any]) -> dict[str, Any]:
        return dict(zip(["pixels", "labels"], torch.utils.data.default_collate(samples), strict=True))

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=64,
            max_steps=-(-step.samples // 64),
            dataloader_num_workers=4,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
        )
        dataset = ImageFolder(root, AUGMENT)
        transformers.Trainer(Model(1, 1), arguments, collate, dataset, callbacks=[Clock()]).train()


def timm_loader(root: str, step: Step) -> None:
    import timm.data

    dataset = timm.data.create_dataset("", root, is_training=True)
    step.train(
        timm.data.create_loader(
            dataset, (3, 32, 32), 64, is_training=True, num_workers=4, device=torch.device("cpu")
        )
    )


def ultralytics_plain(root: str, step: Step, mosaic: float = 0) -> None:
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset

    settings = get_cfg(overrides={"imgsz": 160, "mosaic": mosaic})
    described = {"names": {label: str(label) for label in range(20)}, "channels": 3}
    dataset = build_yolo_dataset(settings, f"{root}/images", 16, described)

    def batches() -> Any:
        for batch in build_dataloader(dataset, 16, workers=4):
            yield batch["img"], batch["bboxes"]

    step.train(batches())


def ultralytics_mosaic(root: str, step: Step) -> None:
    ultralytics_plain(root, step, 1)


def monai_volumes(root: str, step: Step) -> None:
    import monai
    from monai import transforms

    monai.utils.set_determinism(0)
    keys = ["image", "label"]
    images = sorted(glob.glob(f"{root}/imagesTr/*.nii"))
    cases = [{"image": path, "label": path.replace("imagesTr", "labelsTr")} for path in images]
    transform = transforms.Compose(
        [
            transforms.LoadImaged(keys, ensure_channel_first=True),
            transforms.ScaleIntensityd("image"),
            transforms.RandSpatialCropd(keys, (16, 16, 16)),
        ]
    )
    loader = monai.data.DataLoader(
        monai.data.Dataset(cases, transform), batch_size=4, shuffle=True, num_workers=4
    )
    step.train((batch["image"], batch["label"]) for batch in _lazily(loader))
