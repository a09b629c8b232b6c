from functools import partial

import pytest
import torch

from fastspeech.utils import average_vectors, concat_vectors_and_pad

A, B = torch.tensor([1.0, 2.0]), torch.tensor([3.0, 6.0])


def test_vectors_are_joined_and_filled_with_zeros():
    assert concat_vectors_and_pad([A, B], 3).tolist() == [1, 2, 3, 6, 0, 0]
    assert concat_vectors_and_pad([A.half()], 1).dtype == torch.float16
    rows = concat_vectors_and_pad([torch.stack([A, B]), torch.stack([B, A])], 3)
    assert rows.tolist() == [[1, 2, 3, 6, 0, 0], [3, 6, 1, 2, 0, 0]]
    with pytest.raises(ValueError, match="2 vectors, more than max_count=1"):
        concat_vectors_and_pad([A, B], 1)


def test_the_mean_keeps_its_type_and_gradient():
    leaf = A.clone().requires_grad_()
    mean = average_vectors([leaf, B])
    mean.sum().backward()
    assert (mean.tolist(), leaf.grad.tolist()) == ([2, 4], [0.5, 0.5])
    large = torch.tensor([60_000], dtype=torch.float16)
    torch.testing.assert_close(average_vectors([large, large]), large)
    assert average_vectors([torch.tensor([1]), torch.tensor([2])]).tolist() == [1.5]


@pytest.mark.parametrize("join", [average_vectors, partial(concat_vectors_and_pad, max_count=4)])
@pytest.mark.parametrize(
    ("vectors", "message"), [([], "empty"), ([A, B[:1]], r"\(2,\) and \(1,\)"), (A, "one vector")]
)
def test_unusable_vectors_are_refused(join, vectors, message):
    with pytest.raises(ValueError, match=message):
        join(vectors)
