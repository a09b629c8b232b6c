"""A GAN that learns a cloud of points in the plane: all that a task needs to be on the engine.

[torchrun --nproc-per-node=2] python tests/engine/toy_gan.py RUN_DIR STEPS
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

from fastspeech.engine import Loop, Phase, Run, Task, Validation
from fastspeech.utils import Precision

CENTRE, SPREAD = (2.0, -1.0), 0.5


def network(inputs, outputs, dropout):
    hidden = nn.Linear(inputs, 32), nn.LeakyReLU(0.2), nn.Dropout(dropout)
    return nn.Sequential(*hidden, nn.Linear(32, 32), nn.LeakyReLU(0.2), nn.Linear(32, outputs))


class ToyGan(Task):
    def __init__(self):
        torch.manual_seed(0)
        self.points = torch.tensor(CENTRE) + SPREAD * torch.randn(512, 2)
        self.generator, self.critic = network(4, 2, 0.0), network(2, 1, 0.1)
        self.model = nn.ModuleDict({"generator": self.generator, "critic": self.critic})

    def phases(self):
        def adam(part, rate):
            return torch.optim.AdamW(part.parameters(), rate, betas=(0.0, 0.9), fused=True)

        return [
            Phase("generator", adam(self.generator, 1e-3), self.generator_loss, average_steps=50),
            Phase("critic", adam(self.critic, 5e-3), self.critic_loss, clip_norm=5.0),
        ]

    def generator_loss(self, batch, outputs):
        outputs["fake"] = self.generator(batch["noise"])
        return {"loss": softplus(-self.critic(outputs["fake"]).float()).mean()}

    def critic_loss(self, batch, outputs):
        real = softplus(-self.critic(batch["real"]).float()).mean()
        fake = softplus(self.critic(outputs["fake"]).float()).mean()
        return {"loss": real + fake, "real_loss": real}

    def plan(self, epoch):
        return np.random.default_rng(epoch).permutation(512).reshape(-1, 32).tolist()

    def batch(self, items, random, step):
        noise = random.standard_normal((len(items), 4), np.float32)
        return {"real": self.points[items], "noise": torch.from_numpy(noise)}

    def validate(self):
        mean = self.generator(torch.randn(256, 4)).float().mean(dim=0)
        return Validation({"loss": float((mean - torch.tensor(CENTRE)).norm())})


def main(run_dir, steps):
    fp16_master = Precision(torch.float16, loss_scale="dynamic")
    with Run(run_dir).on("cpu") as run:
        run.fit(ToyGan(), fp16_master, Loop(int(steps), checkpoint_every=25, log_every=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
