import numpy as np
from PIL import Image

import vidkit
from tests.decoders.rendering import BARS, write_hdr, write_planes, write_with_aperture


def test_files_that_need_a_decoder_option_are_pointed_out(tmp_path):
    twelve = np.random.default_rng(0).integers(0, 4096, (2, 16, 32, 1), np.uint16)
    write_planes(tmp_path / "twelve.mkv", twelve, "gray16le")
    write_planes(tmp_path / "sixteen.mkv", twelve * 16, "gray16le")
    write_planes(tmp_path / "honest.mkv", twelve, "gray12le")
    first, second = map(Image.fromarray, twelve[..., 0])
    first.save(tmp_path / "twelve.tif", save_all=True, append_images=[second])
    write_hdr(tmp_path / "pq.mkv", "pq", BARS / 255)
    write_with_aperture(tmp_path / "aperture.mov")
    report = vidkit.audit(sorted(tmp_path.iterdir()), peers=False)
    assert {file.name: file.problems for file in report} == {
        "twelve.mkv": ("unused_bits",),
        "twelve.tif": ("unused_bits",),
        "sixteen.mkv": ("duplicate",),
        "honest.mkv": ("duplicate",),
        "pq.mkv": ("hdr",),
        "aperture.mov": ("cropped",),
    }
    assert "window=(0, 4095)" in report["twelve.mkv"].findings[0].message
