"""CPU time of one TD3 update on one core: ours, SB3's, SBX's, and its matrix products alone.

Each learner samples from its own buffer, and they take turns, so that all meet the same load.
`--seeds` is the number of turns. "plain" is ours without the graph, as in a very short job.
"""

import time
from collections.abc import Callable

import numpy as np
import peers
import torch
from reporting import options, report, spread

from airfoil_rl.config.loading import load_config
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.graph import Graph
from airfoil_rl.learning.online import OnlineLearner
from airfoil_rl.settings import Config

CASES = {
    "64": {"hidden": [64, 64], "batch_size": 128, "layer_norm": False},
    "64-layer-norm": {"hidden": [64, 64], "batch_size": 128, "layer_norm": True},
    "256": {"hidden": [256, 256], "batch_size": 256, "layer_norm": False},
}
CALL_UPDATES = 50
TURN_S = 0.2
Call = Callable[[], object]


def ours(config: Config) -> Call:
    learner = OnlineLearner(config)
    rng = np.random.default_rng(0)
    widths = [table.shape[1] for table in learner.buffer.contents()]
    learner.buffer.add(Transitions(*(rng.random((500, width), np.float32) for width in widths)))
    return lambda: learner.update(CALL_UPDATES)


def theirs(peer: str, config: Config) -> Call:
    """Without observation scaling, which is slow in the peers. Ours is timed with it."""
    idle = {"agent.warm_up_s": 10, "agent.standardise": False}
    model = peers.with_our_settings(peer, load_config(config, idle))
    model.learn(500)
    return lambda: model.train(gradient_steps=CALL_UPDATES, batch_size=config.agent.batch_size)


def floor(config: Config) -> Call:
    """An update's multiplications, as a chain of square products in the same runtime."""
    width, batch = config.agent.hidden[0], config.agent.batch_size
    first_layer = (config.task.observation_size + 1) / width
    # Passes through a network. Per update: 3 targets, and 2 critics forwards and back.
    # Per actor update: actor and critic forwards, through the critic, and back through the actor.
    per_update, per_actor_update = 9 + 7 * first_layer, 5 + 4 * first_layer
    products = 2 * per_update + per_actor_update
    hidden, weight = torch.ones(batch, width), torch.eye(width)

    def multiply(weight: torch.Tensor) -> None:
        product = hidden
        for _ in range(round(products)):
            product = product.mm(weight)
        hidden.copy_(product)

    graph = Graph(multiply, [hidden], [weight], f"{products} products")
    return lambda: [graph(weight.numpy()) for _ in range(CALL_UPDATES // 2)]


def microseconds_each(call: Call) -> float:
    began_s, calls = time.process_time(), 0
    while (spent_s := time.process_time() - began_s) < TURN_S:
        call()
        calls += 1
    return 1e6 * spent_s / calls / CALL_UPDATES


def main() -> None:
    given = options(__doc__, list(CASES))
    peers.use_one_core()
    table, measured = [], {}
    for case in given.only:
        config = load_config("aoa16.yaml", {"agent": CASES[case]})
        calls = {
            "ours": ours(config),
            "plain": ours(load_config(config, {"agent.updates_per_s": 1})),
        }
        calls |= {peer: theirs(peer, config) for peer in peers.PEERS}
        calls["floor"] = floor(config)
        for call in calls.values():
            call()  # SBX compiles here.
        turns = [
            {name: microseconds_each(call) for name, call in calls.items()}
            for _ in range(given.seeds)
        ]
        measured[case] = turns
        table.append(
            {"Networks": case}
            | {f"{name}, µs": spread([turn[name] for turn in turns], 0) for name in calls}
            | {
                f"{peer} over ours": spread([turn[peer] / turn["ours"] for turn in turns], 2)
                for peer in peers.PEERS
            }
        )
    report(given.out, "updates", table, measured)


if __name__ == "__main__":
    main()
