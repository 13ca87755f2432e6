"""The CAM++ speaker network (Wang et al. 2023) as an ONNX graph.

Batch normalisation is folded into the neighbouring weights. After the convolutional head,
tensors have the shape (frames, channels), so each layer is a product with a constant matrix.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ._checkpoint import fold_batch_norm, read_state_dict
from ._runtime import GraphBuilder, Providers

N_MELS = 80
_BLOCKS = ((12, 1), (24, 2), (16, 2))  # the number of dense layers, and their dilation
_SEGMENT = 100  # frames that share a context-aware mask


def build_campplus(path: str, providers: Providers = None) -> Callable[[np.ndarray], np.ndarray]:
    """Build the network from its makers' weights.

    Parameters
    ----------
    path : str
        The PyTorch state dict.
    providers : sequence, optional
        ONNX Runtime's execution providers.

    Returns
    -------
    callable
        Maps log mel energies of shape (80, n_frames) to an embedding of shape (1, 192).
    """
    return partial(_run_graph, _CAMPlusPlusGraph(read_state_dict(path)).compile(providers))


def _run_graph(network: Callable[..., np.ndarray], energies: np.ndarray) -> np.ndarray:
    """Run the graph, with the inputs that depend only on the number of frames."""
    frames = np.arange((energies.shape[1] + 1) // 2)  # the first TDNN layer has a stride of 2
    segments = frames // _SEGMENT
    membership = segments == np.arange(segments[-1] + 1)[:, None]
    # A segment's context is the mean over the clip plus the mean over that segment.
    pooling = (1 / len(frames) + membership / membership.sum(axis=1, keepdims=True)).astype(
        np.float32
    )
    taps = [frames[:, None] + dilation * np.arange(3) for dilation in (1, 2)]
    return network(np.ascontiguousarray(energies[None, None]), pooling, segments, *taps)


class _CAMPlusPlusGraph:
    """Each method appends a stage to the graph, and returns the name of its output."""

    def __init__(self, state: dict[str, np.ndarray]) -> None:
        self.state = state
        self.graph = graph = GraphBuilder()
        self.add_node = graph.add_node
        self.energies = graph.add_input(np.float32, [1, 1, N_MELS, "input_frames"])
        self.pooling = graph.add_input(np.float32, ["segments", "frames"])
        self.segments = graph.add_input(np.int64, ["frames"])
        self.taps = {dilation: graph.add_input(np.int64, ["frames", 3]) for dilation in (1, 2)}

    def compile(self, providers: Providers) -> Callable[..., np.ndarray]:
        x = self.add_tdnn(self.add_head(self.energies))
        for block, (n_layers, dilation) in enumerate(_BLOCKS, 1):
            for layer in range(1, n_layers + 1):
                new_channels = self.add_dense_layer(
                    x, f"xvector.block{block}.tdnnd{layer}", dilation
                )
                x = self.add_node("Concat", x, new_channels, axis=1)
            name = f"xvector.transit{block}"
            output_norm = "xvector.out_nonlinear" if block == len(_BLOCKS) else None
            x = self.add_bottleneck(x, f"{name}.nonlinear", f"{name}.linear", output_norm)
        return self.graph.compile(self.add_embedding(x), providers)

    def add_convolution(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """Convolve the frequency-time plane and normalise; the stride is in frequency."""
        kernel, (scale, shift) = self.state[f"{name}.weight"], fold_batch_norm(self.state, norm)
        pads = [kernel.shape[-1] // 2] * 4
        kernel = kernel * scale[:, None, None, None]
        return self.add_node("Conv", x, kernel, shift, strides=[stride, 1], pads=pads)

    def add_head(self, x: str) -> str:
        x = self.add_node("Relu", self.add_convolution(x, "head.conv1", "head.bn1"))
        for layer in (1, 2):
            x = self.add_residual_block(x, f"head.layer{layer}.0", stride=2)
            x = self.add_residual_block(x, f"head.layer{layer}.1", stride=1)
        return self.add_node("Relu", self.add_convolution(x, "head.conv2", "head.bn2", stride=2))

    def add_residual_block(self, x: str, name: str, stride: int) -> str:
        y = self.add_node("Relu", self.add_convolution(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.add_convolution(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = self.add_convolution(x, f"{name}.shortcut.0", f"{name}.shortcut.1", stride)
        return self.add_node("Relu", self.add_node("Add", y, x))

    def add_tdnn(self, x: str) -> str:
        """Convolve over time, with a kernel that spans all 32 channels and 10 bands."""
        scale, shift = fold_batch_norm(self.state, "xvector.tdnn.nonlinear.batchnorm")
        kernel = self.state["xvector.tdnn.linear.weight"] * scale[:, None, None]
        kernel = kernel.reshape(len(kernel), 32, 10, 5)
        x = self.add_node(
            "Relu", self.add_node("Conv", x, kernel, shift, strides=[1, 2], pads=[0, 2, 0, 2])
        )
        return self.add_node("Transpose", self.add_node("Squeeze", x, [0, 2]))

    def add_bottleneck(self, x: str, input_norm: str, name: str, output_norm: str | None) -> str:
        """Apply BN, ReLU and a 1 x 1 convolution; then BN and ReLU if ``output_norm`` is set.

        For a positive scale, ``relu(scale * x + shift)`` is ``scale * max(x, -shift / scale) +
        shift``, so only the maximum is left to run time. Few layers have a negative scale.
        """
        scale, shift = fold_batch_norm(self.state, f"{input_norm}.batchnorm")
        if (scale < 0).any():
            x, scale = self.add_node("Mul", x, np.sign(scale)), np.abs(scale)
        x = self.add_node("Max", x, -shift / scale)
        matrix = self.state[f"{name}.weight"][..., 0]
        matrix, bias = matrix * scale, matrix @ shift
        if output_norm is None:
            return self.add_node("Gemm", x, matrix, bias, transB=1)
        scale, shift = fold_batch_norm(self.state, f"{output_norm}.batchnorm")
        x = self.add_node("Gemm", x, matrix * scale[:, None], bias * scale + shift, transB=1)
        return self.add_node("Relu", x)

    def add_dense_layer(self, x: str, name: str, dilation: int) -> str:
        """Append 32 channels: a convolution over time, times the context-aware mask."""
        x = self.add_bottleneck(x, f"{name}.nonlinear1", f"{name}.linear1", f"{name}.nonlinear2")
        padded = self.add_node("Pad", x, [dilation, 0, dilation, 0])
        windows = self.add_node("Flatten", self.add_node("Gather", padded, self.taps[dilation]))
        kernel = self.state[f"{name}.cam_layer.linear_local.weight"]
        local = self.add_node("MatMul", windows, kernel.T.reshape(-1, len(kernel)))

        mask = self.add_node("MatMul", self.pooling, x)
        for linear, activation in (("linear1", "Relu"), ("linear2", "Sigmoid")):
            matrix, bias = (
                self.state[f"{name}.cam_layer.{linear}.{p}"] for p in ("weight", "bias")
            )
            mask = self.add_node(
                activation, self.add_node("Gemm", mask, matrix[..., 0], bias, transB=1)
            )
        return self.add_node("Mul", local, self.add_node("Gather", mask, self.segments))

    def add_embedding(self, x: str) -> str:
        """Pool the mean and the unbiased standard deviation over time, and project them."""
        mean = self.add_node("ReduceMean", x, [0])
        squares = self.add_node("ReduceSumSquare", self.add_node("Sub", x, mean), [0])
        count = self.add_node("CastLike", self.add_node("Shape", self.segments), x)
        variance = self.add_node("Div", squares, self.add_node("Sub", count, 1.0))
        statistics = self.add_node("Concat", mean, self.add_node("Sqrt", variance), axis=1)
        scale, shift = fold_batch_norm(self.state, "xvector.dense.nonlinear.batchnorm")
        matrix = self.state["xvector.dense.linear.weight"][..., 0] * scale[:, None]
        return self.add_node("Gemm", statistics, matrix, shift, transB=1)
