"""Two processes under Gloo: the all-reduce runs beside the default model's backward pass."""

import json

import pytest

pytestmark = pytest.mark.slow

# Each block's backward pass ends in its norm's kernel. There the process waits for every all-reduce
# that has begun, so the log shows that those could finish before the pass went on.
_WATCHING = """
import atexit, json
from fastspeech.engine import trainer
from fastspeech.engine.distributed import grad_sync, group
from fastspeech.ops.native import library

grad_sync.BUCKET_BYTES = 4 * 2 * 3 * 32 * 48  # a block's two convolutions
events, waits = [], []
run, start, step = library.run, group.Group.start_all_reduce, trainer.Trainer.step

def run_noted(device, name, arguments):
    if name == "add_norm_backward":
        while waits:
            waits.pop()()
            events.append("summed")
        events.append("norm")
    return run(device, name, arguments)

def start_noted(processes, tensor):
    events.append("sent")
    waits.append(start(processes, tensor))
    return waits[-1]

def step_noted(*arguments):
    events.clear(), waits.clear()
    losses = step(*arguments)
    log.with_suffix(f".{rank}.json").write_text(json.dumps(events))
    return losses

library.run, group.Group.start_all_reduce = run_noted, start_noted
trainer.Trainer.step = step_noted
"""


@pytest.mark.parametrize("compile", [False, True])
def test_a_blocks_gradients_are_summed_before_the_blocks_below_are_done(runs, tmp_path, compile):
    keys = (
        "model.decoder_blocks=2",
        "train.max_steps=2",
        "train.adversarial_from=2",
        f"train.compile={compile}",
    )
    job = runs.start(tmp_path / "run", *keys, processes=2, before=_WATCHING).finish()
    assert ("Step: torch.compile." in job.log) == compile and "without" not in job.log, job.log
    for rank in range(2):
        events = json.loads((tmp_path / f"run.{rank}.json").read_text())
        # The decoder has three norms and the encoder two. A bucket is a block's convolutions,
        # and the variance adaptor's weights with the sampler's fill one more.
        norms_before = [events[:at].count("norm") for at, e in enumerate(events) if e == "summed"]
        assert norms_before == [1, 2, 4, 4], events
        assert events.count("norm") == 5 and events[-1] == "sent"
