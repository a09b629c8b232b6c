from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fastspeech import ops


def test_the_count_of_flops_agrees_with_torchs(make_setting):
    with (
        ops.use_kernels("reference"),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        trainer = make_setting().trainer()
        batch = trainer.task.data.batch([0])
        trainer.differentiate(trainer.phases[0], batch, {})
        assert 0.98 < trainer.task.work([batch], [[0]])["flops"] / counter.get_total_flops() < 1.02
