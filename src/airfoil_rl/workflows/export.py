"""A policy as an ONNX model, from raw Cp and past volts to volts."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from airfoil_rl.config.settings import Config
from airfoil_rl.config.task import Task
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError
from airfoil_rl.storage.files import write_atomically
from airfoil_rl.storage.new_files import make_room
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.workflows.policies import find_policy

INPUT, OUTPUT = "observation", "volts"
# Old enough for the runtimes of small boards.
OPSET, IR_VERSION = 13, 7


@dataclass(frozen=True)
class Export:
    path: Path
    source: Path
    config: Config
    """Of the run that trained the policy."""
    inputs: list[str]
    """The meaning of each number of an observation."""


def export(run_or_policy: Path | str, out: Path | str | None = None) -> Export:
    """Write a run's best policy, or a policy file, to the new file `out`; by default, beside it."""
    found = find_policy(run_or_policy)
    path = found.path.with_suffix(".onnx") if out is None else Path(out).expanduser()
    if path.is_dir():
        raise ConfigError(f"{path} is a folder; name a file, such as {path / 'policy.onnx'}")
    make_room([path])
    model = _network(found.policy)
    helper.set_model_props(model, _metadata(found.policy, found.config))
    write_atomically(path, model.SerializeToString())
    return Export(path, found.path, found.config, _input_names(found.policy.task))


def _network(policy: Policy) -> ModelProto:
    nodes: list[NodeProto] = []
    constants = []

    def apply(kind: str, source: str, *values: object) -> str:
        names = [f"{kind}{len(nodes)}_{index}" for index in range(len(values))]
        for name, value in zip(names, values, strict=True):
            constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        nodes.append(helper.make_node(kind, [source, *names], [f"{kind}{len(nodes)}"]))
        return str(nodes[-1].output[0])

    hidden = apply("Gemm", INPUT, *policy.layers[0])
    for layer in policy.layers[1:]:
        hidden = apply("Gemm", apply("Relu", hidden), *layer)
    if policy.levels_volts:
        # Hardmax gives 1 for the first of the largest outputs, and 0 for the others.
        apply("MatMul", apply("Hardmax", hidden), np.reshape(policy.levels_volts, (-1, 1)))
    else:
        apply("Mul", apply("Add", apply("Tanh", hidden), 1), policy.task.max_volts / 2)
    nodes[-1].output[0] = OUTPUT

    ins, outs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])]
        for name, width in ((INPUT, policy.task.observation_size), (OUTPUT, 1))
    )
    return helper.make_model(
        helper.make_graph(nodes, "policy", ins, outs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="airfoil-rl",
        producer_version=code_version(),
        doc_string="From unscaled Cp and past applied volts to the request in volts. The limits "
        "on slew and on time at the full command, and every fail-safe, are left to the caller.",
    )


def _input_names(task: Task) -> list[str]:
    seen = task.observation
    lags = range(seen.history_steps - 1, -1, -1)
    cp = [f"cp({tap})[{f't-{lag}' if lag else 't'}]" for lag in lags for tap in seen.taps]
    return cp + [f"volts[t-{lag + 1}]" for lag in lags if seen.past_commands]


def _metadata(policy: Policy, config: Config) -> dict[str, str]:
    task = policy.task
    facts = {
        "inputs": _input_names(task),
        "step_s": task.step_ticks / task.rate_hz,
        "task": task.model_dump(mode="json"),
        "levels_volts": policy.levels_volts,
        "limits": config.limits.model_dump(mode="json"),
        "flows": [flow.model_dump() for flow in config.training_flows],
        "simulated": config.rig.simulated,
        "policy_version": policy.version,
    }
    return {name: json.dumps(value) for name, value in facts.items()}
