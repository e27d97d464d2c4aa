"""A third party's model."""

import numpy as np
import pytest

import vidkit
from tests.jobs import job_class
from vidkit.errors import OptionError
from vidkit.host.flags import job_flags, job_from_flags
from vidkit.testing import ContractError, check_model

pytestmark = pytest.mark.usefixtures("own_registry")

ClipsJob = job_class("clips")


def registered(method):
    class Running(vidkit.RunningModel):
        embed = method

    @vidkit.register
    class Mine(vidkit.Model):
        """Embeds by the method given."""

        name = "mine"

        gains: list[float] = [1]  # noqa: RUF012
        """What to multiply by."""
        location: str = ""
        """A file."""

        @classmethod
        def claims(cls, location):
            return location.endswith(".mine")

        def start(self):
            running = Running()
            running.gains = np.float32(self.gains)
            return running

    return Mine()


def colours(self, clips):
    return clips.mean((2, 3, 4)) * self.gains


def test_it_takes_flags_and_reaches_a_batchs_workers(numbered, tmp_path):
    registered(colours)
    flags = {"--model": "mine", "--model-options": "{gains: [2]}", "--model-output": "embeddings"}
    job = job_from_flags(ClipsJob, flags)
    words = job_flags(job)
    assert job_from_flags(ClipsJob, dict(zip(words[::2], words[1::2], strict=True))) == job
    [output] = vidkit.run_batch(job, numbered, tmp_path, progress=False).outputs
    with np.load(output) as saved:
        np.testing.assert_allclose(saved["embeddings"], 2 * saved["data"].mean((2, 3, 4)))


def test_its_claim_to_a_file_beats_the_built_in_one(numbered, tmp_path):
    registered(colours)
    (tmp_path / "a.mine").touch()
    clips = vidkit.sample_clips(numbered, model=tmp_path / "a.mine", model_output="embeddings")
    assert clips.prediction.embeddings.shape == (1, 3)


def test_what_it_cannot_do_or_take_is_refused(numbered):
    registered(colours)
    with pytest.raises(OptionError, match="gives no labels"):
        vidkit.sample_clips(numbered, model="mine")
    with pytest.raises(OptionError, match="Did you mean 'gains'"):
        ClipsJob(model="mine", model_options={"gain": 2})


@pytest.mark.parametrize(
    ("method", "rule"),
    [
        (vidkit.RunningModel.embed, "must define"),
        (lambda self, clips: clips, "a row an input"),
        (lambda self, clips: colours(self, clips) * len(clips), "in any batch"),
        (lambda self, clips: colours(self, clips) * np.nan, "finite"),
    ],
)
def test_the_contract_finds_faults(method, rule):
    check_model(registered(colours))
    with pytest.raises(ContractError, match=rule):
        check_model(registered(method))
