import numpy as np
import pytest
import torch

from airfoil_rl.learning.compiler import Compiled


def test_held_tensors_are_untouched_by_compiling_and_stay_live():
    total, gain = torch.ones(3), torch.ones(1)
    accumulate = Compiled(lambda step: total.add_(step * gain), np.ones(3, "f4"))
    assert total.tolist() == [1, 1, 1]

    accumulate(np.array([1, 2, 3]))
    gain.fill_(10)
    accumulate(np.array([1, 0, 0]))
    assert total.tolist() == [12, 3, 4]


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda total, step: total.add_(step.sin()), "sin"),
        (lambda total, step: total.add_(step.sub(1, alpha=2)), "sub"),
        (lambda total, step: total.add_(step.sum().item()), "scalar"),
        (lambda total, step: total[:2].mul_(2), "part of a tensor"),
    ],
)
def test_what_cannot_be_repeated_faithfully_is_refused(function, name):
    total = torch.zeros(3)
    with pytest.raises(NotImplementedError, match=name):
        Compiled(lambda step: function(total, step), np.ones(3, "f4"))


def test_arithmetic_after_a_change_sees_it_and_earlier_results_survive_it():
    first, second = torch.ones(2), torch.zeros(2)

    def function(step):
        before = first * 10
        first.add_(step)
        second.add_(before + first.detach())

    Compiled(function, np.ones(2, "f4"))(np.array([1, 2]))
    assert (first.tolist(), second.tolist()) == ([2, 3], [12, 13])


def test_slopes_through_slices_logarithms_and_clamps_equal_torchs_own():
    weights = torch.linspace(0.1, 2, 12).view(3, 4).requires_grad_()
    slope = torch.zeros(3, 4)

    def function(gain):
        loss = (gain * (weights * weights)[:, 1:-1].log().clamp(-1, 0.9)).mean()
        slope.copy_(torch.autograd.grad(loss, weights)[0])

    gain = np.arange(1, 7, dtype="f4").reshape(3, 2)
    function(torch.from_numpy(gain))
    expected = slope.clone()
    assert expected.count_nonzero() == 2, "the rest are sliced off or clamped"
    slope.zero_()
    Compiled(function, np.zeros_like(gain))(gain)
    torch.testing.assert_close(slope, expected)
