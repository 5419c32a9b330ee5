"""torch's operations, written as ONNX nodes. To compile a new operation, add it to a table here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Value:
    """A tensor in the graph."""

    name: str
    shape: Shape


Operand = Value | str | float | Sequence[int] | NDArray[Any]


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __len__(self) -> int:
        return len(self._nodes)

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and name its result."""
        return self.several(1, kind, *operands, **attributes)[0]

    def several(self, count: int, kind: str, *operands: Operand, **attributes: Any) -> list[str]:
        results = [f"{kind}{len(self._nodes)}_{index}" for index in range(count)]
        names = [self.name(operand) for operand in operands]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        return results

    def name(self, operand: Operand) -> str:
        """Numbers become float constants, and lists, being shapes or axes, integer ones."""
        if isinstance(operand, Value):
            return operand.name
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.int64 if isinstance(operand, list | tuple) else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def siblings(self, value: Value) -> Sequence[str]:
        """Every result of the node that made this one."""
        return next(list(node.output) for node in self._nodes if value.name in node.output)

    def stretch(
        self, start: int, stop: int, wanted: set[str]
    ) -> tuple[list[NodeProto], list[str], list[str]]:
        """The nodes in this range that lead to wanted values, their inputs, and those values."""
        nodes: list[NodeProto] = []
        read: set[str] = set()
        for node in reversed(self._nodes[start:stop]):
            if any(name in wanted or name in read for name in node.output):
                read.update(node.input)
                nodes.insert(0, node)
        made = {name for node in nodes for name in node.output}
        inputs = read - made - {constant.name for constant in self._constants}
        return nodes, sorted(inputs), sorted(made & wanted)

    def model(
        self,
        nodes: Sequence[NodeProto],
        inputs: Mapping[str, NDArray[Any]],
        results: Mapping[str, NDArray[Any]],
    ) -> bytes:
        ins, outs = (
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ]
            for arrays in (inputs, results)
        )
        read = {name for node in nodes for name in node.input}
        constants = [constant for constant in self._constants if constant.name in read]
        graph = helper.make_graph(nodes, "update", ins, outs, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        return bytes(model.SerializeToString())


def translate(
    graph: Graph, name: str, operands: Sequence[Any], options: Mapping[str, Any], shape: Shape
) -> list[str]:
    """Add the torch operation `name`, whose first result has this shape, and name its results."""
    if name in SAME_OPERANDS and not options:
        return [graph(SAME_OPERANDS[name], *operands)]
    if name in TO_SHAPE:
        return [graph(TO_SHAPE[name], operands[0], shape)]
    if name in FILLED:
        return [graph.name(np.full(shape, FILLED[name]))]
    if name in REWRITTEN:
        results = REWRITTEN[name](graph, *operands, **options)
        return [results] if isinstance(results, str) else results
    raise NotImplementedError(f"torch's {name} has no translation in {__name__}")


def _sum(g: Graph, x: Value, axes: Sequence[int] = (), keep: bool = False) -> str:
    if keep and len(x.shape) == 2 and list(axes) == [0]:
        # A bias's gradient. As a product it is ten times faster.
        return g("Gemm", np.ones((1, x.shape[0])), x)
    return g("ReduceSum", x, axes, keepdims=int(keep))


def _split_evenly(g: Graph, x: Value, size: int, axis: int = 0) -> list[str]:
    count = -(-x.shape[axis] // size)
    return g.several(
        count, "Split", x, [size] * (count - 1) + [x.shape[axis] - size * (count - 1)], axis=axis
    )


def _slice_backward(
    g: Graph, slope: Value, whole: Shape, axis: int, start: int, end: int, step: int
) -> str:
    assert step == 1
    before, stop, _ = slice(start, end).indices(whole[axis])
    return g("Pad", slope, [before, whole[axis] - stop], 0.0, [axis])


def _relu_backward(g: Graph, slope: Value, output: Value, threshold: float) -> str:
    # So steep a ramp is a step, and several times faster than Sign or Where.
    return g("Mul", slope, g("HardSigmoid", output, alpha=1e30, beta=0.0))


def _layer_norm(
    g: Graph, x: Value, width: Shape, gain: None, bias: None, epsilon: float
) -> list[str]:
    assert gain is None and bias is None and len(width) == 1
    return g.several(3, "LayerNormalization", x, np.ones(width), epsilon=epsilon)


def _layer_norm_backward(g: Graph, slope: Value, x: Value, _: Shape, mean: Value, *__: Any) -> str:
    normalised, _mean, inverse_deviation = g.siblings(mean)
    along = g("Mul", normalised, g("ReduceMean", g("Mul", slope, normalised), [-1]))
    centred = g("Sub", slope, g("ReduceMean", slope, [-1]))
    return g("Mul", g("Sub", centred, along), inverse_deviation)


SAME_OPERANDS = {
    "add": "Add",
    "clamp": "Clip",
    "clone": "Identity",
    "detach": "Identity",
    "div": "Div",
    "ge": "GreaterOrEqual",
    "le": "LessOrEqual",
    "log": "Log",
    "logical_and_": "And",
    "maximum": "Max",
    "minimum": "Min",
    "mm": "Gemm",
    "mul": "Mul",
    "neg": "Neg",
    "pow": "Pow",
    "relu": "Relu",
    "sub": "Sub",
    "t": "Transpose",
    "tanh": "Tanh",
    "where": "Where",
}
TO_SHAPE = {"expand": "Expand", "squeeze": "Reshape", "unsqueeze": "Reshape", "view": "Reshape"}
FILLED = {"ones_like": 1.0, "zeros": 0.0}
REWRITTEN: dict[str, Callable[..., str | list[str]]] = {
    "addmm": lambda g, bias, x, weight: g("Gemm", x, weight, bias),
    "cat": lambda g, parts, axis=0: g("Concat", *parts, axis=axis),
    "mean": lambda g, x, axes=(), keep=False: g("ReduceMean", x, axes, keepdims=int(keep)),
    "mse_loss": lambda g, x, y: g("ReduceMean", g("Pow", g("Sub", x, y), 2), keepdims=0),
    "mse_loss_backward": lambda g, slope, x, y, _: g(
        "Mul", g("Sub", x, y), g("Mul", slope, 2 / float(np.prod(x.shape)))
    ),
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "rsub": lambda g, x, y: g("Sub", y, x),
    "scalar_tensor": lambda g, value, **_: g.name(value),
    "slice": lambda g, x, axis, start, end: g("Slice", x, [start], [end], [axis]),
    "slice_backward": _slice_backward,
    "split": _split_evenly,
    "split_with_sizes": lambda g, x, sizes, axis=0: g.several(
        len(sizes), "Split", x, sizes, axis=axis
    ),
    "sum": _sum,
    "tanh_backward": lambda g, slope, y: g("Mul", slope, g("Sub", 1, g("Mul", y, y))),
    "threshold_backward": _relu_backward,
}
