"""Pretrained models from Hugging Face, for the tests that need real ones."""

from functools import cache

import pytest

from vidkit.errors import VidkitError
from vidkit_builtins.models import HuggingFace, files

RESNET = "timm/resnet18.a1_in1k"


@cache
def _problem(name):
    try:
        return HuggingFace.unavailable() or (files.fetch(name) and None)
    except VidkitError as error:
        return str(error)


def hub_model(name):
    """That name, once the model is in the cache. The test is skipped if it cannot be had."""
    if problem := _problem(name):
        pytest.skip(f"no hub model: {problem}")
    return name
