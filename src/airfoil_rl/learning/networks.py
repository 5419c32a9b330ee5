"""A multilayer perceptron with its target copy and its optimiser."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from airfoil_rl.task.rows import Floats

Layers = tuple[tuple[Floats, Floats], ...]
"""Weight (inputs by outputs) and bias of each layer."""


class Adam:
    """torch's fused AdamW for one flat tensor, with a step size that can change once compiled."""

    def __init__(self, weights: Tensor, rate: float, weight_decay: float) -> None:
        self.weights = weights
        self.weight_decay = weight_decay
        self.rate = torch.tensor(rate)
        self.steps = torch.zeros(1)
        self.mean_slope = torch.zeros_like(weights)
        self.mean_square = torch.zeros_like(weights)

    def step(self, loss: Tensor) -> None:
        (slope,) = torch.autograd.grad(loss, self.weights)
        self.steps.add_(1)
        torch._fused_adamw_(
            [self.weights.detach()],
            [slope],
            [self.mean_slope],
            [self.mean_square],
            [],
            [self.steps],
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=self.weight_decay,
            amsgrad=False,
            maximize=False,
        )


class Network:
    """A ReLU network whose weights are one flat tensor, so that whole-network steps are cheap."""

    def __init__(
        self,
        sizes: Sequence[int],
        rate: float,
        rng: np.random.Generator,
        layer_norm: bool = False,
        weight_decay: float = 0,
    ) -> None:
        self._shapes = list(pairwise(sizes))
        self._layer_norm = layer_norm
        # torch's own initialisation of a linear layer.
        parts = [rng.uniform(-1, 1, (ins + 1) * outs) / ins**0.5 for ins, outs in self._shapes]
        self.weights = torch.tensor(np.concatenate(parts), dtype=torch.float32, requires_grad=True)
        self.target_weights = self.weights.detach().clone()
        self.optimiser = Adam(self.weights, rate, weight_decay)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._forward(self.weights, inputs)

    def frozen(self, inputs: Tensor) -> Tensor:
        """The same, for a loss that does not train this network."""
        return self._forward(self.weights.detach(), inputs)

    def target(self, inputs: Tensor) -> Tensor:
        return self._forward(self.target_weights, inputs)

    def move_target(self, share: float) -> None:
        self.target_weights.lerp_(self.weights.detach(), share)

    def layers(self) -> Layers:
        """A copy of the weights."""
        copy = self.weights.detach().clone()
        return tuple((weight.numpy(), bias.numpy()) for weight, bias in self._unflatten(copy))

    def set_layers(self, layers: Layers) -> None:
        """Replace the weights, and the target's."""
        flat = np.concatenate([part.ravel() for layer in layers for part in layer])
        self.target_weights.copy_(torch.from_numpy(flat))
        self.weights.detach().copy_(self.target_weights)

    def state(self) -> dict[str, Floats]:
        """Live views of everything that learning changes."""
        tensors = {
            "weights": self.weights.detach(),
            "target_weights": self.target_weights,
            "adam_steps": self.optimiser.steps,
            "adam_mean_slope": self.optimiser.mean_slope,
            "adam_mean_square": self.optimiser.mean_square,
        }
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def _forward(self, weights: Tensor, hidden: Tensor) -> Tensor:
        *hidden_layers, (last_weight, last_bias) = self._unflatten(weights)
        for weight, bias in hidden_layers:
            hidden = torch.addmm(bias, hidden, weight)
            if self._layer_norm:
                hidden = functional.layer_norm(hidden, bias.shape)
            hidden = hidden.relu()
        return torch.addmm(last_bias, hidden, last_weight)

    def _unflatten(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        sizes = [size for ins, outs in self._shapes for size in (ins * outs, outs)]
        parts = iter(weights.split_with_sizes(sizes))
        return [(next(parts).view(shape), next(parts)) for shape in self._shapes]
