"""The networks that can be trained. They need no torchvision, and are always in training mode."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Convolution(nn.Module):  # type: ignore[misc]
    """With batch normalisation after it."""

    def __init__(self, inputs: int, channels: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.stride, self.padding = stride, kernel // 2
        # He's initialisation, by the outputs.
        spread = (2 / (channels * kernel**2)) ** 0.5
        self.weight = nn.Parameter(torch.randn(channels, inputs, kernel, kernel) * spread)
        self.scale, self.shift = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.conv2d(x, self.weight, None, self.stride, self.padding)
        # nn.BatchNorm2d would refuse an epoch's last batch if it were one small image.
        return torch.batch_norm(x, self.scale, self.shift, None, None, True, 0.1, 1e-5, True)


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        widens = channels != inputs
        self.first = Convolution(inputs, channels, 3, 2 if widens else 1)
        self.second = Convolution(channels, channels, 3, 1)
        self.shortcut = Convolution(inputs, channels, 1, 2) if widens else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


def classifier(channels: int, side: int, classes: int) -> list[nn.Module]:
    linear = nn.Linear(channels * side**2, classes)
    nn.init.normal_(linear.weight, std=0.01)
    nn.init.zeros_(linear.bias)
    return [nn.AdaptiveAvgPool2d(side), nn.Flatten(), linear]


def resnet18(classes: int) -> nn.Module:
    """He et al., arXiv 1512.03385."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [Convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    return nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *classifier(512, 1, classes))


def cnn(classes: int) -> nn.Module:
    layers = [
        nn.Sequential(Convolution(*widths, 3, 2), nn.ReLU()) for widths in [(3, 16), (16, 32), (32, 64)]
    ]
    return nn.Sequential(*layers, *classifier(64, 4, classes))
