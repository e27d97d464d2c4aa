"""The built-in transforms."""

import vidkit
from vidkit_builtins.transforms.pixel_budget import PixelBudgetTransform
from vidkit_builtins.transforms.r2plus1d import R2Plus1DTransform
from vidkit_builtins.transforms.resize_crop import ResizeCropTransform


@vidkit.hookimpl
def vidkit_transforms() -> list[type[vidkit.Transform]]:
    return [R2Plus1DTransform, ResizeCropTransform, PixelBudgetTransform]
