"""Loading a folder with timm or transformers, whichever it is for. None of it is run as code."""

import json
from pathlib import Path

import vidkit
from vidkit.errors import SourceError, VidkitError
from vidkit_builtins.models.devices import choose_device


def load(folder: Path, name: str, device: str) -> vidkit.RunningModel:
    device = choose_device(device)
    running: vidkit.RunningModel
    try:
        config = json.loads((folder / "config.json").read_bytes())
        # Each takes seconds to import, so only the one that is needed is.
        if "architecture" in config:
            from vidkit_builtins.models.timm_network import TimmNetwork

            running = TimmNetwork(folder, device)
        else:
            from vidkit_builtins.models.transformers_networks import load_network

            running = load_network(folder, device)
    except VidkitError:
        raise
    except Exception as error:  # A folder that is not a model can fail in any way.
        cause = " ".join(str(error).split())
        if "trust_remote_code" in cause:
            cause = "it needs code of its own, which vidkit never runs"
        raise SourceError(
            f"{name} does not load as a model of pictures or sound ({cause:.200}). "
            "Choose another, or export it to ONNX."
        ) from error
    running.name, running.device = name, device
    return running
