"""Fits an autoencoder with Lightning, with validation after each epoch."""

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(32, 8), torch.nn.Tanh(), torch.nn.Linear(8, 32)
        )

    def training_step(self, x):
        return (self.layers(x) - x).square().mean()

    def validation_step(self, x):
        self.log("error", (self.layers(x) - x).abs().mean())

    def on_validation_end(self):
        print(f"step {self.global_step}: error {self.trainer.callback_metrics['error']:.3f}")

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


torch.manual_seed(0)
trainer = lightning.Trainer(
    accelerator="cuda",
    devices=1,
    max_epochs=3,
    gradient_clip_val=1,
    logger=False,
    enable_progress_bar=False,
    enable_model_summary=False,
    # Left to detect a cluster, Lightning starts MPI wherever mpi4py is installed.
    plugins=[LightningEnvironment()],
)
training, validation = (DataLoader(torch.randn(size, 32), batch_size=16) for size in (128, 32))
trainer.fit(Autoencoder(), training, validation)
