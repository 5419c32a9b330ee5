"""Runs a torch function without torch's cost per operation.

An update of small networks is hundreds of operations of about a microsecond each, which Python
and autograd make several times longer. `Compiled` watches the function run once, gradients
included. From then on torch makes only the in-place changes, such as an optimiser's step, and
ONNX Runtime repeats each stretch of arithmetic between them in one call. Compiling takes a
fraction of a second and no C compiler.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from airfoil_rl.learning.onnx_graph import Graph, Value, translate

Step = Callable[[], object]


class Compiled:
    """`function(*arrays)`, for arrays of the examples' shapes.

    The function returns nothing: it changes, whole and in place, tensors that outlive it. It must
    not branch on values or draw random numbers. Changes made to those tensors between calls are
    seen, and compiling leaves them as they were.
    """

    def __init__(self, function: Callable[..., object], *examples: NDArray[Any]) -> None:
        self._arguments = [example.copy() for example in examples]
        tensors = [torch.from_numpy(argument) for argument in self._arguments]
        with _Recorder() as self._recorder:
            function(*tensors)
        self._steps = self._recorder.steps()

    def __call__(self, *arrays: NDArray[Any]) -> None:
        for argument, array in zip(self._arguments, arrays, strict=True):
            argument[...] = array
        # The moments of a dead unit decay into denormal numbers, which are slow on many processors.
        torch.set_flush_denormal(True)
        try:
            for step in self._steps:
                step()
        finally:
            torch.set_flush_denormal(False)


class _Change(NamedTuple):
    """An in-place operation, and the length of the graph when it came."""

    nodes_before: int
    step: Step
    operand_names: set[str]


class _Recorder(TorchDispatchMode):
    """Adds the arithmetic that torch does to a graph, and notes in-place changes unmade."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._graph = Graph()
        self._changes: list[_Change] = []
        self._values: dict[object, Value] = {}
        self._tensors: dict[str, Tensor] = {}
        """The memory in which each named value passes from one step to the next."""
        self._seen: list[Tensor] = []
        """Kept alive, so that no address is used twice."""
        self._outliving: set[object] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise torch spends over a second importing its own compiler.

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, options = func.overloadpacket.__name__, kwargs or {}
        # The gradient of a clamp joins two masks in place, and nothing else sees them.
        if name.endswith("_") and name != "logical_and_":
            self._note_change(name, args, options)
            return args[0] if isinstance(args[0], Tensor) else None

        operands = tree_map_only(Tensor, self._value, args)
        result = func(*args, **options)
        tensors = [each for each in tree_leaves(result) if isinstance(each, Tensor)]
        if not tensors:
            raise NotImplementedError(f"{name} takes a number out of the graph")
        names = translate(self._graph, name, operands, options, tuple(tensors[0].shape))
        for result_name, tensor in zip(names, tensors, strict=True):
            if _place(tensor) not in self._outliving:
                self._name(tensor, result_name)
        return result

    def steps(self) -> list[Step]:
        """Built from the last change backwards, so that each stretch knows what is needed of it."""
        steps: list[Step] = []
        needed: set[str] = set()
        starts = [0, *(change.nodes_before for change in self._changes)][:-1]
        for start, change in zip(starts[::-1], self._changes[::-1], strict=True):
            steps.append(change.step)
            needed |= change.operand_names
            nodes, inputs, results = self._graph.stretch(start, change.nodes_before, needed)
            if nodes:
                ins, outs = self._arrays(inputs), self._arrays(results)
                steps.append(_session(self._graph.model(nodes, ins, outs), ins, outs))
                needed.update(inputs)
        return steps[::-1]

    def _note_change(self, name: str, args: Sequence[Any], options: dict[str, Any]) -> None:
        values = tree_map_only(Tensor, self._value, (args, options))
        if any(_place(tensor) not in self._outliving for tensor in tree_leaves(args[0])):
            raise NotImplementedError(f"{name} changes part of a tensor, or a passing one")
        names: set[str] = set()

        def memory(value: Value) -> Tensor:
            names.add(value.name)
            return self._tensors[value.name]

        args, options = tree_map_only(Value, memory, values)
        operation = getattr(Tensor if isinstance(args[0], Tensor) else torch, name)
        self._changes.append(_Change(len(self._graph), partial(operation, *args, **options), names))

    def _value(self, tensor: Tensor) -> Value:
        if _place(tensor) not in self._values:
            self._outliving.add(_place(tensor))
            self._name(tensor, f"held{len(self._outliving)}")
        return self._values[_place(tensor)]

    def _name(self, tensor: Tensor, name: str) -> None:
        self._values[_place(tensor)] = Value(name, tuple(tensor.shape))
        # A passing tensor may be a view of a lasting one, so it gets memory of its own.
        lasting = _place(tensor) in self._outliving
        own = tensor.detach()
        self._tensors[name] = own if lasting else own.clone(memory_format=torch.contiguous_format)
        self._seen.append(tensor)

    def _arrays(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        return {name: self._tensors[name].numpy() for name in names}


def _place(tensor: Tensor) -> object:
    """Identifies a tensor by its memory, since autograd passes on copies of the Python object."""
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def _session(
    model: bytes, inputs: dict[str, NDArray[Any]], results: dict[str, NDArray[Any]]
) -> Step:
    """Runs the model from and into the memory of these arrays."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding, share = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, share(array))
    for name, array in results.items():
        binding.bind_ortvalue_output(name, share(array))
    return partial(session.run_with_iobinding, binding)
