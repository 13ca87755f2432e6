"""Minivision's MiniFASNetV2 and MiniFASNetV1SE as ONNX graphs.

Batch normalisation is folded into the convolutions. The tensors' shapes give the channel counts.
"""

from collections.abc import Callable

import numpy as np

from ._checkpoint import StateDict, fold_batch_norm, read_state_dict
from ._runtime import GraphBuilder, Providers

PATCH_SIZE = 80
# Each stage's strided bottleneck, and the name and number of the residual ones that follow.
_STAGES = (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2))


def build_minifasnet(path: str, providers: Providers = None) -> Callable[[np.ndarray], np.ndarray]:
    """Build either network from its makers' weights.

    Parameters
    ----------
    path : str
        The PyTorch state dict.
    providers : sequence, optional
        ONNX Runtime's execution providers.

    Returns
    -------
    callable
        Maps BGR patches from 0 to 255, float32 of shape (n, 3, 80, 80), to logits of shape (n, 3).
    """
    state = read_state_dict(path)
    graph = _MiniFASNetGraph(state)
    x = graph.add_input(np.float32, ["batch", 3, PATCH_SIZE, PATCH_SIZE])
    x = graph.add_block(graph.add_block(x, "conv1", stride=2), "conv2_dw")
    for strided_name, residual_name, block_count in _STAGES:
        x = graph.add_bottleneck(x, strided_name, stride=2)
        for index in range(block_count):
            x = graph.add_node("Add", x, graph.add_bottleneck(x, f"{residual_name}.model.{index}"))
    x = graph.add_node("Flatten", graph.add_block(graph.add_block(x, "conv_6_sep"), "conv_6_dw"))
    scale, shift = fold_batch_norm(state, "bn")
    x = graph.add_node("Gemm", x, state["linear.weight"] * scale[:, None], shift, transB=1)
    return graph.compile(graph.add_node("MatMul", x, state["prob.weight"].T), providers)


class _MiniFASNetGraph(GraphBuilder):
    """Each method appends layers to the graph, and returns the name of their output."""

    def __init__(self, state: StateDict) -> None:
        super().__init__()
        self.state = state

    def add_convolution(self, x: str, name: str, norm_name: str, stride: int = 1) -> str:
        kernel = self.state[f"{name}.weight"]
        scale, shift = fold_batch_norm(self.state, norm_name)
        return self.add_node(
            "Conv",
            x,
            kernel * scale[:, None, None, None],
            shift,
            group=len(kernel) if kernel.shape[1] == 1 else 1,  # depthwise or dense
            pads=[int(kernel.shape[-1] == 3)] * 4,
            strides=[stride] * 2,
        )

    def add_block(self, x: str, name: str, stride: int = 1) -> str:
        """Append a convolution, its batch normalisation and, if it has one, its PReLU."""
        x = self.add_convolution(x, f"{name}.conv", f"{name}.bn", stride)
        slopes = self.state.get(f"{name}.prelu.weight")
        return x if slopes is None else self.add_node("PRelu", x, slopes[:, None, None])

    def add_bottleneck(self, x: str, name: str, stride: int = 1) -> str:
        """Append an inverted bottleneck and, if it has one, its squeeze-and-excitation gate."""
        x = self.add_block(self.add_block(x, f"{name}.conv"), f"{name}.conv_dw", stride)
        x = self.add_block(x, f"{name}.project")
        if f"{name}.se_module.fc1.weight" not in self.state:
            return x
        gate = self.add_node("GlobalAveragePool", x)
        for index, activation in ((1, "Relu"), (2, "Sigmoid")):
            names = f"{name}.se_module.fc{index}", f"{name}.se_module.bn{index}"
            gate = self.add_node(activation, self.add_convolution(gate, *names))
        return self.add_node("Mul", x, gate)
