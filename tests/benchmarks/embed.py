"""The embed job's rows a second, beside the bare model on ready tensors and the bare decoder.

    python -m tests.benchmarks.embed [VIDEO] [--model NAME] [--fps 5] [--device cuda]

Without a video it takes the demo scene. The target is 0.9 of the slower of the two.
"""

import argparse
import tempfile
from collections import deque
from functools import partial

import torch

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.demo.scene import demo_video


def bare_model(name, device, count):
    """The library's own model, in batches and with its channels last, as its experts run it."""
    if name.startswith("timm/"):
        import timm

        module = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0)
    else:
        import transformers

        module = transformers.AutoModel.from_pretrained(name)
    module = module.to(device, memory_format=torch.channels_last).eval()
    ready = torch.randn(count, 3, 224, 224).to(device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def run():
        for batch in ready.split(8 if device == "cpu" else 64):
            module(batch)
        if device == "cuda":
            torch.cuda.synchronize()

    return run


def decode(source, indices):
    with vidkit.open(source) as video:
        deque(video.stream(indices), maxlen=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("videos", nargs="*")
    parser.add_argument("--model", default="facebook/dinov2-small")
    parser.add_argument("--fps", type=float, default=5)
    parser.add_argument("--end-seconds", type=float)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    settings = vars(parser.parse_args())
    videos, rounds = settings.pop("videos"), settings.pop("rounds")
    with tempfile.TemporaryDirectory() as folder:
        for source in videos or [demo_video(folder)]:
            job = partial(vidkit.embed, source, **settings)
            indices = job().indices
            contenders = {
                "job": job,
                "model": bare_model(settings["model"], settings["device"], len(indices)),
                "decoder": partial(decode, source, indices),
            }
            rates = {name: len(indices) / s for name, s in in_turns(contenders, rounds).items()}
            share = rates["job"] / min(rates["model"], rates["decoder"])
            print(source, *(f"{name} {rate:.1f}," for name, rate in rates.items()), f"{share:.2f}")


if __name__ == "__main__":
    main()
