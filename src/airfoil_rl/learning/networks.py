"""A multilayer perceptron with its target copy and its optimiser."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from airfoil_rl.task.rows import Floats

Layers = tuple[tuple[Floats, Floats], ...]
"""Weight (inputs by outputs) and bias of each layer."""
Forward = Callable[[Tensor], Tensor]
"""A network as a function from inputs to outputs."""

OVERHEAD_SIZE = 32
"""Added to each size of a matrix product, this accounts for the norm, ReLU and optimiser too."""


class Adam:
    """torch's AdamW function and its state. The class in `torch.optim` adds 0.7 s to each start."""

    def __init__(self, parameters: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self.parameters = parameters
        self.weight_decay = weight_decay
        self.learning_rate = torch.tensor(learning_rate)
        """A tensor, so that changing it does not make `torch.compile` start again."""
        self.steps = [torch.zeros(()) for _ in parameters]
        self.mean_gradients = [torch.zeros_like(each) for each in parameters]
        self.mean_squares = [torch.zeros_like(each) for each in parameters]

    def minimise(self, loss: Callable[[list[Tensor]], Tensor]) -> None:
        """Take one step down `loss(parameters)`."""
        compiling = torch.compiler.is_compiling()
        if compiling:  # Autograd cannot be compiled, and `torch.func` is slow unless it is.
            gradients = torch.func.grad(loss)(self.parameters)
        else:
            leaves = [each.detach().requires_grad_() for each in self.parameters]
            gradients = torch.autograd.grad(loss(leaves), leaves)
        adamw(
            self.parameters,
            # The fused step reads memory in order, whatever a tensor's strides are.
            [gradient.contiguous() for gradient in gradients],
            self.mean_gradients,
            self.mean_squares,
            [],
            self.steps,
            fused=not compiling,  # The compiler fuses the plain version itself.
            foreach=False,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Network:
    """A ReLU network, or an ensemble of several `members` that all take the same inputs.

    An ensemble's parameters and outputs have a first axis for the members. One pass then serves
    them all, which matters because torch's cost per call exceeds the arithmetic of small layers.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        learning_rate: float,
        rng: np.random.Generator,
        *,
        members: int = 1,
        layer_norm: bool = False,
        weight_decay: float = 0,
    ) -> None:
        self._sizes = tuple(sizes)
        self.members = members
        self._layer_norm = layer_norm
        ensemble_axis = (members,) if members > 1 else ()
        self.parameters = [
            torch.empty(*ensemble_axis, rows, outs)
            for ins, outs in pairwise(sizes)
            for rows in (ins, 1)
        ]
        """The first layer's weight and bias, then the second's, and so on."""
        self.target_parameters = [torch.empty_like(each) for each in self.parameters]
        self.optimiser = Adam(self.parameters, learning_rate, weight_decay)
        for member in range(members):
            # The same distribution as `torch.nn.Linear` starts from.
            layers = tuple(
                (rng.uniform(-1, 1, (ins, outs)) / ins**0.5, rng.uniform(-1, 1, outs) / ins**0.5)
                for ins, outs in pairwise(sizes)
            )
            self.set_layers(layers, member)

    def __call__(self, inputs: Tensor, member: int = 0) -> Tensor:
        """The output of one member. A loss that calls this does not train the network."""
        return self._forward(self._of_member(self.parameters, member), inputs)

    def target(self, inputs: Tensor) -> Tensor:
        return self._forward(self.target_parameters, inputs)

    def minimise(self, loss: Callable[..., Tensor], *arguments: object) -> None:
        """Take one optimiser step down `loss(forward, *arguments)`."""
        self.optimiser.minimise(lambda leaves: loss(partial(self._forward, leaves), *arguments))

    def update_target(self, rate: float) -> None:
        for target, parameter in zip(self.target_parameters, self.parameters, strict=True):
            target.lerp_(parameter, rate)

    def update_cost(self, batch_size: int) -> int:
        """Multiplications in one pass, with overheads. An update's time is about in proportion."""
        sizes = [size + OVERHEAD_SIZE for size in self._sizes]
        per_row = sum(ins * outs for ins, outs in pairwise(sizes))
        return self.members * per_row * (batch_size + OVERHEAD_SIZE)

    def is_finite(self) -> bool:
        return all(np.isfinite(each.numpy()).all() for each in self.parameters)

    def layers(self, member: int = 0) -> Layers:
        """A copy of the parameters."""
        arrays = [each.numpy().copy() for each in self._of_member(self.parameters, member)]
        return tuple(zip(arrays[::2], (bias[0] for bias in arrays[1::2]), strict=True))

    def set_layers(self, layers: Layers, member: int = 0) -> None:
        """Replace the parameters, and the target's."""
        flat = np.concatenate([part.ravel() for layer in layers for part in layer])
        for tensors in (self.parameters, self.target_parameters):
            self._fill(tensors, member, flat)

    def state(self, member: int = 0) -> dict[str, Floats]:
        """A copy of everything that learning changes, as flat arrays."""
        state = {
            name: np.concatenate([each.numpy().ravel() for each in self._of_member(group, member)])
            for name, group in self._stored().items()
        }
        return state | {"adam_steps": np.array([self.optimiser.steps[0].item()], np.float32)}

    def load_state(self, state: Mapping[str, Floats], member: int = 0) -> None:
        for name, tensors in self._stored().items():
            self._fill(tensors, member, state[name])
        for steps in self.optimiser.steps:
            steps.fill_(state["adam_steps"].item())

    def _forward(self, parameters: list[Tensor], hidden: Tensor) -> Tensor:
        linear: Callable[[Tensor, Tensor, Tensor], Tensor] = torch.addmm
        if parameters[0].dim() == 3:
            linear, hidden = torch.baddbmm, hidden.expand(self.members, -1, -1)
        *hidden_layers, last_layer = zip(parameters[::2], parameters[1::2], strict=True)
        for weight, bias in hidden_layers:
            hidden = linear(bias, hidden, weight)
            if self._layer_norm:
                hidden = functional.layer_norm(hidden, hidden.shape[-1:])
            hidden = hidden.relu()
        weight, bias = last_layer
        return linear(bias, hidden, weight)

    def _stored(self) -> dict[str, list[Tensor]]:
        """By their names in a run's learner file."""
        return {
            "weights": self.parameters,
            "target_weights": self.target_parameters,
            "adam_mean_slope": self.optimiser.mean_gradients,
            "adam_mean_square": self.optimiser.mean_squares,
        }

    def _of_member(self, tensors: list[Tensor], member: int) -> list[Tensor]:
        return [each[member] for each in tensors] if self.members > 1 else tensors

    def _fill(self, tensors: list[Tensor], member: int, flat: Floats) -> None:
        targets = self._of_member(tensors, member)
        parts = torch.split(torch.tensor(flat), [each.numel() for each in targets])
        for target, part in zip(targets, parts, strict=True):
            target.copy_(part.view_as(target))
