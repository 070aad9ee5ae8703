"""Steps under the libraries that run a model or its loop, launching on the fake CUDA."""

import os
from importlib.util import find_spec

import pytest

from support.library_steps import UNLIMITED, check_batches, check_collectives, check_lightning

pytestmark = [pytest.mark.usefixtures("needs_pytorch"), pytest.mark.slow]
without_gpu = pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="tests/gpu has this one")


@without_gpu
def test_collectives_that_prepare_a_model_are_in_its_step(traced, tmp_path):
    check_collectives(traced, tmp_path)


@without_gpu
@pytest.mark.skipif(not find_spec("lightning"), reason="needs Lightning")
def test_each_validation_batch_of_lightning_is_an_evaluation(traced):
    check_lightning(traced)


@pytest.mark.skipif(
    not (find_spec("transformers") and find_spec("accelerate")),
    reason="needs transformers and Accelerate",
)
def test_each_batch_that_the_trainer_of_transformers_evaluates_is_an_evaluation(traced):
    got = traced(
        """
        import support.before_torch, transformers
        from support.training_loops import *
        class WithLoss(Model):
            def forward(self, labels):
                return {"loss": super().forward(labels)}
        rows = [{"labels": x} for x in without_loader(3)]
        arguments = transformers.TrainingArguments(
            "out", max_steps=4, per_device_train_batch_size=1, per_device_eval_batch_size=1,
            eval_strategy="steps", eval_steps=2, save_strategy="no", report_to=[],
            disable_tqdm=True, use_cpu=DEVICE == "cpu",
        )
        trainer = transformers.Trainer(WithLoss(), arguments, train_dataset=rows, eval_dataset=rows)
        with launching():
            trainer.train(), trainer.evaluate(), trainer.evaluate(rows[:1])
    """,
        HF_HUB_OFFLINE="1",
        **UNLIMITED,
    )
    check_batches(got, "tteee" * 2 + "eee" + "e")
