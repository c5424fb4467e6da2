# Lightning's fit, with validation, a CSV log and a checkpoint after each epoch.
# needs: gpu torch pytorch_lightning
# run => passes clear entries=5
import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Dropout(0.1), nn.Linear(512, 10))

    def training_step(self, batch, index):
        x, y = batch
        loss = nn.functional.cross_entropy(self.net(x), y)
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, index):
        x, y = batch
        self.log("val_accuracy", (self.net(x).argmax(1) == y).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 1e-3)


train, valid = random_split(TensorDataset(torch.randn(2400, 128), torch.randint(10, (2400,))), [2000, 400])
trainer = pl.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=5,
    logger=CSVLogger("logs"),
    log_every_n_steps=10,
    enable_progress_bar=False,
)
trainer.fit(Classifier(), DataLoader(train, 50, shuffle=True), DataLoader(valid, 100))
