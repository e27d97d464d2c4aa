"""Trains on two CPU ranks, which each write down their batches: python ranks.py TRAINER FOLDER."""

import json
import os
import sys
import warnings
from pathlib import Path

import torch
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler

from vidkit.training import ClipDataset, collate

TRAINER, FOLDER = sys.argv[1], Path(sys.argv[2])


def note(rank, **facts):
    with (FOLDER / f"rank{rank}.jsonl").open("a") as file:
        print(json.dumps(facts), file=file)


def loss_of(model, batch, rank, epoch):
    note(rank, epoch=epoch, keys=batch["key"], frames=batch["indices"].tolist())
    return model(batch["data"].mean().reshape(1)).sum()


def with_lightning(rank, dataset):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            return loss_of(self.model, batch, rank, self.current_epoch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    lightning.seed_everything(0)
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, barebones=True
    )
    in_order = DistributedSampler(dataset, 2, rank, shuffle=False)
    trainer.fit(Module(), DataLoader(dataset, 2, sampler=in_order, collate_fn=collate))


def with_accelerate(rank, dataset):
    from accelerate import Accelerator

    accelerator, model = Accelerator(cpu=True), torch.nn.Linear(1, 1)
    loader = DataLoader(
        dataset, 2, collate_fn=collate, num_workers=1, multiprocessing_context="fork"
    )
    model, loader = accelerator.prepare(model, loader)
    for epoch in range(2):
        for batch in loader:
            accelerator.backward(loss_of(model, batch, rank, epoch))


def by_hand(rank, dataset):
    """Each rank sets epochs of its own, once its worker runs."""
    distributed.init_process_group("gloo")
    start = "spawn" if rank else "fork"
    how = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": start}
    loader = DataLoader(dataset, 2, collate_fn=collate, **how)
    list(loader)
    dataset.set_epoch(10 + rank)
    distributed.barrier()
    note(rank, own=dataset.epoch, epochs=[batch["epoch"].tolist() for batch in loader])


def run(rank, dataset):
    warnings.simplefilter("always")
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2"}
    globals()[TRAINER](rank, dataset)
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    sampler = {"name": "tsn", "segments": 4, "train": True}
    dataset = ClipDataset(FOLDER / "videos", sampler=sampler, on_error="skip")
    torch.multiprocessing.start_processes(run, (dataset,), 2, start_method=sys.argv[3])
    assert dataset.epoch == 0
