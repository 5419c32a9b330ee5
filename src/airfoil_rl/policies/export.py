"""A policy as an ONNX model, from raw Cp and past volts to volts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from airfoil_rl.config.paths import output_file
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.policies.finding import FoundPolicy, find_policy
from airfoil_rl.settings import Config
from airfoil_rl.storage.new_files import check_new, write_new
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.task.settings import Task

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


def export(
    run_or_policy: Path | str, out: Path | str | None = None, *, float32: bool = False
) -> Export:
    """Write a run's best policy, or a policy file, to the new file `out`; by default, beside it.

    It computes in float64, since `float32` rounding can move a steep policy's command by 1e-4 V.
    """
    named = None if out is None else output_file(out, ".onnx")
    found = find_policy(run_or_policy)
    path = named or found.path.with_suffix(".onnx")
    check_new([path])
    model = _network(found.policy, np.dtype(np.float32 if float32 else np.float64))
    helper.set_model_props(model, _metadata(found))
    write_new({path: model.SerializeToString()})
    return Export(path, found.path, found.config, _input_names(found.policy.task))


def _network(policy: Policy, precision: np.dtype[Any]) -> ModelProto:
    nodes: list[NodeProto] = []
    constants = []

    def apply(kind: str, source: str, *values: object, **attributes: Any) -> str:
        result = f"{kind}{len(nodes)}"
        names = [f"{result}_{index}" for index in range(len(values))]
        for name, value in zip(names, values, strict=True):
            constants.append(numpy_helper.from_array(np.asarray(value, precision), name))
        nodes.append(helper.make_node(kind, [source, *names], [result], **attributes))
        return result

    hidden = apply("Cast", INPUT, to=helper.np_dtype_to_tensor_dtype(precision))
    hidden = apply("Gemm", hidden, *policy.layers[0])
    for layer in policy.layers[1:]:
        hidden = apply("Gemm", apply("Relu", hidden), *layer)
    if policy.levels_volts:
        levels = np.asarray(policy.levels_volts, np.float32)
        constants.append(numpy_helper.from_array(levels, "levels_volts"))
        choice = apply("ArgMax", hidden, axis=1)
        nodes.append(helper.make_node("Gather", ["levels_volts", choice], [OUTPUT]))
    else:
        volts = apply("Mul", apply("Add", apply("Tanh", hidden), 1), policy.task.max_volts / 2)
        nodes.append(helper.make_node("Cast", [volts], [OUTPUT], to=TensorProto.FLOAT))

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


def _metadata(found: FoundPolicy) -> dict[str, str]:
    policy, config, task = found.policy, found.config, found.policy.task
    facts = {
        "inputs": _input_names(task),
        "step_s": task.step_ticks / task.rate_hz,
        "task": task.model_dump(mode="json"),
        "levels_volts": policy.levels_volts,
        "limits": config.limits.model_dump(mode="json"),
        "flows": [flow.model_dump() for flow in config.training_flows],
        "simulated": found.simulated,
        "policy_version": policy.version,
    }
    return {name: json.dumps(value) for name, value in facts.items()}
