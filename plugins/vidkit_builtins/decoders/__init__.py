"""The built-in decoders."""

import vidkit
from vidkit_builtins.decoders.checked import DecordDecoder, OpenCVDecoder
from vidkit_builtins.decoders.images import ImagesDecoder
from vidkit_builtins.decoders.nifti import NiftiDecoder
from vidkit_builtins.decoders.pyav import PyAVDecoder


@vidkit.hookimpl
def vidkit_decoders() -> list[type[vidkit.Decoder]]:
    return [PyAVDecoder, OpenCVDecoder, DecordDecoder, ImagesDecoder, NiftiDecoder]
