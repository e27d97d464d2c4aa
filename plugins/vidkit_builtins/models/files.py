"""A model's files: finding or fetching them, and telling one revision from another."""

import hashlib
import json
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vidkit.errors import OptionError, SourceError, UnavailableError

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
# Nothing that could hold code is ever fetched.
_WANTED = ["config.json", "*processor_config.json", *_WEIGHTS, "model-*.safetensors"]
_TOKENIZER = [
    *("tokenizer*.json", "special_tokens_map.json"),
    *("spiece.model", "tokenizer.model", "vocab.json", "vocab.txt", "merges.txt"),
]
_NO_SUCH_MODEL = (401, 403, 404)


def digest(*paths: Path) -> str:
    """Return the SHA-256 of those files, concatenated."""
    return _digest(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths))


@lru_cache(maxsize=8)
def _digest(versions: tuple[tuple[Path, int, int], ...]) -> str:
    total = hashlib.sha256()
    for path, *_ in versions:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return f"sha256:{total.hexdigest()}"


def revision(location: str) -> str | None:
    """Return a folder's digest, or a cached hub model's commit, or `None` if not cached."""
    if (folder := Path(location)).is_dir():
        return digest(*sorted({file for pattern in _WANTED for file in folder.glob(pattern)}))
    cached = _cached(location)
    return cached.name if cached else None


def fetch(location: str) -> Path:
    """Return a model's folder, downloading it only if it is not in the cache."""
    folder = Path(location) if Path(location).is_dir() else _cached(location) or _download(location)
    if not _is_whole(folder):
        raise SourceError(
            f"{location} has no config.json with model.safetensors, and other weights can run "
            "code. Save it with save_pretrained, or timm's save_for_hf with safe_serialization."
        )
    if _lacks_files(folder):
        _complete(location, folder)
    if _lacks_files(folder):
        raise SourceError(
            f"{folder} lacks preprocessor_config.json or a part of the weights. Go online to "
            "fetch the rest, or save the model and its processor with save_pretrained."
        )
    return folder


def fetch_tokenizer(location: str) -> Path:
    """Return a model's folder, once it holds the tokenizer's files."""
    folder = fetch(location)
    if not (folder / "tokenizer_config.json").is_file():
        _complete(location, folder)
    if not (folder / "tokenizer_config.json").is_file():
        raise SourceError(
            f"{location} has no tokenizer_config.json, so it cannot read text. Save its tokenizer "
            "beside the weights with save_pretrained."
        )
    return folder


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / f).is_file() for f in _WEIGHTS)


def _lacks_files(folder: Path) -> bool:
    """Whether a processor or a shard is absent, as when other code has filled the cache."""
    with suppress(ValueError, KeyError, TypeError):  # Loading says what is wrong with the JSON.
        index = folder / _WEIGHTS[1]
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ()
        is_timm = "architecture" in json.loads((folder / "config.json").read_bytes())
        has_processor = is_timm or any(folder.glob("*processor_config.json"))
        return not (has_processor and all((folder / each).is_file() for each in set(shards)))
    return False


def _complete(location: str, folder: Path) -> None:
    """Fetch the rest of a cached model. Naming its commit keeps the weights as they are."""
    if folder != Path(location):
        _download(f"{location.partition('@')[0]}@{folder.name}")


def _snapshot(location: str, *, cached: bool) -> Path:
    from huggingface_hub import snapshot_download

    name, _, wanted = location.partition("@")
    # A cached model serves for pictures without its tokenizer.
    patterns = _WANTED if cached else _WANTED + _TOKENIZER
    return Path(
        snapshot_download(
            name, revision=wanted or None, allow_patterns=patterns, local_files_only=cached
        )
    )


def _cached(location: str) -> Path | None:
    with suppress(OSError, ValueError):
        if _is_whole(folder := _snapshot(location, cached=True)):
            return folder
    return None


def _download(location: str) -> Path:
    from huggingface_hub import constants

    if not constants.HF_HUB_OFFLINE:
        notice = f"Downloading {location} from Hugging Face to {constants.HF_HUB_CACHE}, once."
        print(notice, file=sys.stderr, flush=True)
    try:
        return _snapshot(location, cached=False)
    except Exception as error:  # Those of its HTTP client come through too.
        cause = error.__cause__ or error
        responses = (getattr(each, "response", None) for each in (error, cause))
        refused = any(getattr(each, "status_code", 0) in _NO_SUCH_MODEL for each in responses)
        if refused or isinstance(error, ValueError):
            raise OptionError(
                f"{location} is no folder, and no model that Hugging Face gives you. Check the "
                "name, or for a private or gated model run: hf auth login"
            ) from error
        why = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else " ".join(str(cause).split())
        raise UnavailableError(
            f"{location} is not all in the cache and cannot be downloaded ({why:.150}). Go online, "
            "or give a folder made elsewhere with: "
            f"hf download {location.replace('@', ' --revision ')} --local-dir FOLDER"
        ) from error
