"""Steps under FSDP, DDP and Lightning. A failure prints the spans in order, with their parents."""

from importlib.util import find_spec

import pytest

from support.library_steps import check_collectives, check_lightning


def test_collectives_that_prepare_a_model_are_in_its_step(traced, tmp_path):
    check_collectives(traced, tmp_path)


@pytest.mark.skipif(not find_spec("lightning"), reason="needs Lightning")
def test_each_validation_batch_of_lightning_is_an_evaluation(traced):
    check_lightning(traced)
