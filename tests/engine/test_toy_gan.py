"""The engine end to end, on a two-phase task that has nothing to do with speech."""

import pytest
import torch
from safetensors.torch import load_file

from fastspeech import modes
from fastspeech.engine import Loop, Phase, Run, acceleration
from fastspeech.engine.checkpointing import Checkpoints
from fastspeech.engine.loader import Loader
from fastspeech.engine.trainer import Trainer
from fastspeech.errors import TrainingError
from fastspeech.utils import Precision

from ..helpers import read_metrics

CPU, HALF = torch.device("cpu"), Precision(torch.float16, "dynamic")


def last_state(run_dir):
    return Checkpoints(run_dir, "model.safetensors").latest().state


def assert_same_state(*run_dirs):
    torch.testing.assert_close(*map(last_state, run_dirs), rtol=0, atol=0)


def fit(task, run_dir, steps, precision=HALF, max_minutes=None):
    with Run(run_dir, max_minutes).on("cpu") as run:
        return run.fit(task, precision, Loop(steps, checkpoint_every=25, log_every=1))


@pytest.mark.slow
def test_on_two_processes_it_learns_and_is_killed_and_resumed_to_the_same_bits(
    toy, start_processes, tmp_path
):
    assert len(toy.path.read_text().splitlines()) < 80

    def start(name):
        code = f"import runpy; runpy.run_path('{toy.path}')['main']('{tmp_path / name}', 300)"
        return start_processes(code, tmp_path / f"{name}.log", processes=2)

    start("unbroken").finish()
    for victim, step in ((1, 60), (0, 160)):
        job = start("killed")
        job.wait_until(lambda step=step: len(read_metrics(tmp_path / "killed")) >= step)
        job.processes[victim].kill()
        assert job.exit_codes()[victim] == -9
        assert 25 <= last_state(tmp_path / "killed")["cursor"]["step"] < 300
    start("killed").finish()

    assert_same_state(tmp_path / "unbroken", tmp_path / "killed")
    parts = last_state(tmp_path / "killed").keys()
    assert {"generator.loss_scale", "critic.optimizer", "generator.average"} < parts
    lines = read_metrics(tmp_path / "killed")
    assert [line["step"] for line in lines] == list(range(1, 301))
    assert lines[-1]["critic_loss_scale"] >= 1024 and lines[-1]["critic_real_loss"] > 0

    learnt = toy.ToyGan()
    learnt.model.load_state_dict(load_file(tmp_path / "killed/model.safetensors"))
    points = learnt.generator(torch.randn(2000, 4)).detach()
    assert (points.mean(dim=0) - torch.tensor(toy.CENTRE)).norm() < 0.3
    assert (points.std(dim=0) / toy.SPREAD).log().abs().max() < 0.5


def test_its_steps_are_those_of_a_plain_loop(toy):
    ours, theirs = toy.ToyGan(), toy.ToyGan()
    trainer, (generator, critic) = Trainer(ours, Precision(), CPU), theirs.phases()
    steps = Loader(ours, seed=0, accumulate=2).steps(CPU)
    for step in (next(steps) for _ in range(5)):
        trainer.step(step.batches, step.seeds)
        outputs = [{}, {}]
        for number, phase in enumerate((generator, critic)):
            theirs.model.zero_grad()
            for batch, seed, own in zip(step.batches, step.seeds, outputs, strict=True):
                torch.manual_seed(seed + number)
                (phase.loss(batch, own)["loss"] / 2).backward()
                own["fake"] = own["fake"].detach()
            if phase.clip_norm:
                torch.nn.utils.clip_grad_norm_(theirs.critic.parameters(), phase.clip_norm)
            phase.optimizer.step()
    torch.testing.assert_close(ours.model.state_dict(), theirs.model.state_dict())
    assert (ours.critic[0].weight - toy.ToyGan().critic[0].weight).abs().max() > 0.005


@pytest.mark.slow
@pytest.mark.parametrize("mode", modes.names())
@pytest.mark.usefixtures("every_precision")
def test_it_resumes_to_the_same_bits_in_every_mode(toy, tmp_path, mode):
    precision = modes.build(modes.named(mode))
    fit(toy.ToyGan(), tmp_path / "unbroken", 12, precision)
    assert fit(toy.ToyGan(), tmp_path / "broken", 12, precision, max_minutes=0).step == 1
    assert fit(toy.ToyGan(), tmp_path / "broken", 12, precision).finished
    assert_same_state(tmp_path / "unbroken", tmp_path / "broken")
    state = last_state(tmp_path / "broken")
    assert all(state[f"{name}.optimizer"]["applied_steps"] > 6 for name in ("generator", "critic"))


def test_any_optimizer_resumes(toy, tmp_path):
    class WithSgd(toy.ToyGan):
        def phases(self):
            sgd = torch.optim.SGD(self.generator.parameters(), 0.01, momentum=0.9)
            return [Phase("only", sgd, self.generator_loss, lambda steps: 1 / (1 + steps))]

    fit(WithSgd(), tmp_path / "unbroken", 9, Precision(torch.float16, 8.0))
    for steps in (4, 9):
        fit(WithSgd(), tmp_path / "broken", steps, Precision(torch.float16, 8.0))
    assert_same_state(tmp_path / "unbroken", tmp_path / "broken")
    assert read_metrics(tmp_path / "broken")[-1]["lr"] == pytest.approx(0.01 / 9)


def test_recorded_phases_pass_their_outputs_on_for_each_batch(toy, traced):
    results = []
    for graph in (False, True):
        trainer = Trainer(task := toy.ToyGan(), HALF, CPU)
        loader = Loader(task, seed=0, accumulate=2)
        if graph:
            assert acceleration.accelerate(trainer, loader.peek(2), False, True) == "CUDA graphs"
        steps = loader.steps(CPU)
        for step in (next(steps) for _ in range(8)):
            trainer.step(step.batches, step.seeds)
        results.append(trainer.averaged_weights())
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_a_phase_that_diverges_is_named(toy, tmp_path):
    class Broken(toy.ToyGan):
        def critic_loss(self, batch, outputs):
            return {"loss": self.critic(outputs["fake"] / 0).mean()}

    with pytest.raises(TrainingError, match=r"(?s)in the phase critic.*the input of critic"):
        fit(Broken(), tmp_path, 60)


def test_phases_may_not_share_parameters(toy):
    class Greedy(toy.ToyGan):
        def phases(self):
            optimizers = (torch.optim.SGD(self.model.parameters()) for _ in range(2))
            return [Phase(str(n), sgd, self.generator_loss) for n, sgd in enumerate(optimizers)]

    with pytest.raises(ValueError, match="parameters of its own"):
        Trainer(Greedy(), Precision(), CPU)


def test_a_checkpoint_of_another_model_is_refused(toy, tmp_path):
    fit(toy.ToyGan(), tmp_path, 1)
    wider = toy.ToyGan()
    wider.critic.append(torch.nn.Linear(1, 1))
    with pytest.raises(TrainingError, match="does not fit this model, in its weights"):
        fit(wider, tmp_path, 2)
