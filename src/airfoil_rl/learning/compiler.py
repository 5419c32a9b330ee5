"""Runs a torch function without torch's cost per operation.

An update of small networks is hundreds of operations of about a microsecond each, which Python
and autograd make several times longer. `Compiled` watches the function run once, gradients and
in-place changes included, and from then on has ONNX Runtime repeat what it saw. That takes a
fraction of a second and no C compiler.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from airfoil_rl.learning.onnx_graph import Graph, Value, translate


class Compiled:
    """`function(*arrays)`, for arrays of the examples' shapes.

    The function returns nothing: it changes tensors that it holds, whole and in place. It must not
    branch on their values or draw random numbers. Those tensors stay live: changes made to them in
    place between calls are seen. Compiling leaves them as they were.
    """

    def __init__(self, function: Callable[..., None], *examples: NDArray[Any]) -> None:
        self._arguments = [example.copy() for example in examples]
        tensors = [torch.from_numpy(argument) for argument in self._arguments]
        with _Recorder() as recorder:
            function(*tensors)

        inputs, results, self._write_backs = {}, {}, []
        for tensor, first, original in recorder.held:
            inputs[first.name] = live = tensor.detach().numpy()
            if (last := recorder.value_of(tensor)) is not first:
                np.copyto(live, original)
                results[last.name] = np.empty_like(live)
                self._write_backs.append((live, results[last.name]))

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            recorder.graph.serialise(inputs, results), options, providers=["CPUExecutionProvider"]
        )
        self._binding = self._session.io_binding()
        share = onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in inputs.items():
            self._binding.bind_ortvalue_input(name, share(array))
        for name, array in results.items():
            self._binding.bind_ortvalue_output(name, share(array))
        self._bound_arrays = inputs, results

    def __call__(self, *arrays: NDArray[Any]) -> None:
        for argument, array in zip(self._arguments, arrays, strict=True):
            argument[...] = array
        # The moments of a dead unit decay into denormal numbers, which are slow on many processors.
        torch.set_flush_denormal(True)
        try:
            self._session.run_with_iobinding(self._binding)
        finally:
            torch.set_flush_denormal(False)
        for live, result in self._write_backs:
            live[...] = result


class _Recorder(TorchDispatchMode):
    """Adds each operation that torch runs to a graph."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph = Graph()
        self.held: list[tuple[Tensor, Value, NDArray[Any]]] = []
        """Tensors that no recorded operation made, with their graph input and first contents."""
        # Each entry keeps its tensor alive, so that no address is used twice.
        self._values: dict[object, tuple[Value, Tensor]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise torch spends over a second importing its own compiler.

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        operands = [self._operand(argument) for argument in args]
        name = func.overloadpacket.__name__
        if name.endswith("_") and args[0].nbytes < args[0].untyped_storage().nbytes():
            raise NotImplementedError(f"{name} changes part of a tensor, which cannot be compiled")
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, Tensor | list | tuple):
            raise NotImplementedError(
                f"{name} takes a number out of a tensor, and out of the graph"
            )
        tensors = [result] if isinstance(result, Tensor) else [t for t in result if t is not None]
        shape = tuple(tensors[0].shape)
        nodes = translate(self.graph, name.removesuffix("_"), operands, kwargs or {}, shape)
        for node, tensor in zip(nodes, tensors, strict=True):
            self._values[_place(tensor)] = Value(node, tuple(tensor.shape)), tensor
        return result

    def value_of(self, tensor: Tensor) -> Value:
        if _place(tensor) not in self._values:
            value = Value(f"held{len(self.held)}", tuple(tensor.shape))
            self._values[_place(tensor)] = value, tensor
            self.held.append((tensor, value, tensor.detach().numpy().copy()))
        return self._values[_place(tensor)][0]

    def _operand(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self._operand(item) for item in argument]
        return self.value_of(argument) if isinstance(argument, Tensor) else argument


def _place(tensor: Tensor) -> object:
    """Identifies a tensor by its memory, since autograd passes on copies of the Python object."""
    return tensor.data_ptr(), tensor.shape, tensor.stride()
