"""`ClipDataset` in a 2-worker DataLoader, beside the same dataset on TorchCodec and on decord.

python -m tests.benchmarks.dataloader [FILE...]

Each contender opens the file for every item, decodes the same frames on one thread, and resizes
them as bytes, which is the fastest way that torch has.
"""

import sys
from functools import partial
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset
from torchcodec.decoders import VideoDecoder
from torchvision.transforms.v2 import functional

import vidkit
from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from vidkit.sources.entry import Entry
from vidkit.training import ClipDataset

ITEMS, TARGET = 16, 1.3
KINETICS = ["R6llTwEh07w.mp4", "SOX5yA1l24A.mp4"]
#: The sampler, the transform, and the sizes that it resizes and crops to.
RECIPES = {
    "16 frames at 4 fps, 112x112": ("uniform", "r2plus1d", [128, 171], 112),
    "8 segments, 224x224": ("tsn", "resize_crop", [256], 224),
    "32 frames at stride 2, 224x224": ("strided", "resize_crop", [256], 224),
}


def read_with_torchcodec(path, indices):
    decoder = VideoDecoder(path, num_ffmpeg_threads=1)
    return decoder.get_frames_at(indices).data


def read_with_decord(path, indices):
    import decord

    reader = decord.VideoReader(str(path), num_threads=1)
    frames = reader.get_batch(indices).asnumpy()
    return torch.from_numpy(frames).permute(0, 3, 1, 2)


class PeerDataset(Dataset):
    def __init__(self, read, entries, chosen, transform, resized, cropped):
        self.read, self.entries, self.chosen = read, entries, chosen
        self.transform, self.resized, self.cropped = transform, resized, cropped

    def __len__(self):
        return len(self.entries)

    def __getitem__(self, index):
        frames = self.read(self.entries[index].path, self.chosen[index])
        frames = functional.resize(frames, self.resized, antialias=False)
        frames = functional.center_crop(frames, [self.cropped])
        if not self.transform.keeps_bytes():
            frames = functional.to_dtype(frames, scale=True)
        if normalization := self.transform.normalization():
            frames = functional.normalize(frames, *normalization, inplace=True)
        return {"data": frames.transpose(0, 1)[None]}


def measure(entries, sampler, transform, *sizes):
    transform = vidkit.transform(transform)
    ours = ClipDataset(entries, sampler=vidkit.sampler(sampler, train=True), transform=transform)
    items = list(ours)
    chosen = [item["indices"].ravel().tolist() for item in items]
    datasets = {
        "vidkit": ours,
        "TorchCodec": PeerDataset(read_with_torchcodec, entries, chosen, transform, *sizes),
        "decord": PeerDataset(read_with_decord, entries, chosen, transform, *sizes),
    }
    loaders = {
        name: DataLoader(dataset, batch_size=4, num_workers=2, persistent_workers=True)
        for name, dataset in datasets.items()
    }
    for loader in loaders.values():
        assert (next(iter(loader))["data"][0] - items[0]["data"]).abs().mean() < 0.02
    return in_turns({name: partial(drain, each) for name, each in loaders.items()}, rounds=15)


def drain(loader):
    for _ in loader:
        pass


def main(files):
    entries = [Entry(path=files[n % len(files)], key=str(n)) for n in range(ITEMS)]
    print("| clips a second | vidkit | TorchCodec | decord | ratios |\n|---|---|---|---|---|")
    missed = False
    for name, recipe in RECIPES.items():
        ours, *peers = measure(entries, *recipe).values()
        rates = " | ".join(f"{ITEMS / each:.1f}" for each in (ours, *peers))
        print(f"| {name} | {rates} | {', '.join(f'{each / ours:.2f}x' for each in peers)} |")
        missed |= min(peers) / ours < TARGET
    return missed


if __name__ == "__main__":
    given = [Path(each) for each in sys.argv[1:]]
    sys.exit(main(given or [SHARED / "real/videos" / name for name in KINETICS]))
