import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fastspeech import ops
from fastspeech.corpus import prepare
from fastspeech.training.dataset import Dataset, new_voice
from fastspeech.training.learner import Learner
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.speed import FlopCount


def test_the_count_of_flops_agrees_with_torchs(configure):
    config, cpu = configure(None), torch.device("cpu")
    corpus = prepare(config.data)
    voice = new_voice(corpus, config.model)
    batch = Dataset(corpus, corpus.clips, voice).batch([0])
    learner = Learner(voice.load_model(), choose_recipe(config, None, corpus, cpu), cpu)
    with (
        ops.use_kernels("reference"),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        learner.differentiate(batch)
        assert 0.98 < FlopCount(learner)(batch) / counter.get_total_flops() < 1.02
