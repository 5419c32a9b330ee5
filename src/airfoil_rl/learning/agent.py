"""What all learning algorithms share: networks, their stored state, and running an update."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping

import torch

from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Network
from airfoil_rl.task.rows import Floats

State = Mapping[str, Mapping[str, Floats]]


class Agent(ABC):
    """`cycle` is the algorithm's update, on tensors. `learn` prepares its inputs and runs it."""

    def __init__(
        self, networks: dict[str, Network], cycle: Callable[..., None], cycle_updates: int = 1
    ) -> None:
        self.networks = networks
        self.actor = networks["actor"]
        """The network that becomes the policy."""
        self.cycle_updates = cycle_updates
        """How many updates one call of `learn` makes; it takes a batch for each."""
        self._cycle = cycle

    @abstractmethod
    def learn(self, batches: Transitions[Floats]) -> None:
        """Draw any random numbers that the cycle needs, and call `_run_cycle`."""

    def compile(self, example: Transitions[Floats]) -> None:
        """Pass the cycle through `torch.compile` now, leaving the networks as they were."""
        state = self.state()
        torch.compiler.reset()  # torch refuses a ninth version of one function, as in a sweep.
        self._cycle = torch.compile(self._cycle, fullgraph=True, dynamic=False)
        try:
            self.learn(example)
        except RuntimeError as error:
            cause = next(line for line in str(error).splitlines() if not line.endswith(":"))
            raise ConfigError(
                "agent.compile: torch could not compile the update. Install a C++ compiler such "
                f"as g++, or set agent.compile to false. torch said: {cause}"
            ) from error
        self.load_state(state)

    def state(self) -> State:
        return {name: network.state(member) for name, network, member in self._members()}

    def load_state(self, state: State) -> None:
        for name, network, member in self._members():
            network.load_state(state[name], member)

    def _run_cycle(self, batches: Transitions[Floats], *others: Floats) -> None:
        # Adam's averages for a dead unit decay into denormal numbers, which are slow to work with.
        torch.set_flush_denormal(True)
        try:
            self._cycle(Transitions(*map(_as_tensor, batches)), *map(_as_tensor, others))
        finally:
            torch.set_flush_denormal(False)

    def _members(self) -> Iterator[tuple[str, Network, int]]:
        """An ensemble called "critic" gives "critic1", "critic2" and so on."""
        for name, network in self.networks.items():
            for member in range(network.members):
                yield f"{name}{member + 1}" if network.members > 1 else name, network, member


def _as_tensor(array: Floats) -> torch.Tensor:
    return torch.from_numpy(array.astype("float32", copy=False))
