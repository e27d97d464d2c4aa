"""The entries that vidkit finds for any sources, as a user can see them."""

import warnings

import pytest


def entries_of(sources, **options):
    dataset = pytest.importorskip("vidkit.training").ClipDataset
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* sources are missing")
        return dataset(sources, multi_label=True, **options).entries
