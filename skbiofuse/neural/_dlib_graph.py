"""dlib's face network, a ResNet of 29 convolutions (King 2017), as an ONNX graph.

ONNX Runtime gives dlib's own vectors, and its speed does not depend on how dlib was compiled.
"""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ._runtime import GraphBuilder, Providers

CHIP_SIZE = 150
_MEAN_COLOUR = (122.782, 117.001, 104.298)
_STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # channels, and residual blocks
_LAYER_WITH_WEIGHTS = re.compile(rb"\x01\x05con_4|\x01\x07affine_|\x01\x04fc_2\x01\x80\x02\x00\x01")


def build_resnet(path: str, providers: Providers = None) -> Callable[[np.ndarray], np.ndarray]:
    """Build the network from its makers' weights.

    Parameters
    ----------
    path : str
        ``dlib_face_recognition_resnet_model_v1.dat``, with its checksum verified.
    providers : sequence, optional
        ONNX Runtime's execution providers.

    Returns
    -------
    callable
        Maps aligned RGB faces, uint8 of shape (n, 150, 150, 3), to embeddings of shape (n, 128).
    """
    graph, tensors = GraphBuilder(), _iter_layer_weights(Path(path).read_bytes())
    add_node = graph.add_node

    def add_convolution(x: str, channels: int, size: int, stride: int) -> str:
        kernel, bias = np.split(next(tensors), [-channels])
        scale, shift = np.split(next(tensors), 2)  # of the affine layer that follows
        kernel = kernel.reshape(channels, -1, size, size) * scale[:, None, None, None]
        pads = [size // 2 if stride == 1 else 0] * 4
        return add_node("Conv", x, kernel, bias * scale + shift, strides=[stride] * 2, pads=pads)

    x = add_node("CastLike", graph.add_input(np.uint8, ["batch", CHIP_SIZE, CHIP_SIZE, 3]), 0.0)
    x = add_node("Transpose", x, perm=[0, 3, 1, 2])
    x = add_node("Div", add_node("Sub", x, np.reshape(_MEAN_COLOUR, (3, 1, 1))), 256.0)
    x = add_node("Relu", add_convolution(x, 32, size=7, stride=2))
    x = add_node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])
    width, side = 32, 35
    for stage, (channels, n_blocks) in enumerate(_STAGES):
        for block in range(n_blocks):
            stride = 2 if stage and not block else 1
            y = add_node("Relu", add_convolution(x, channels, size=3, stride=stride))
            y = add_convolution(y, channels, size=3, stride=1)
            if stride == 2:  # dlib adds tensors of unequal shape by padding each with zeros
                x = add_node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
                x = add_node("Pad", x, [0, channels - width], 0.0, [1])
                y = add_node("Pad", y, [0, 0, 1 - side % 2, 1 - side % 2], 0.0, [2, 3])
                width, side = channels, side // 2
            x = add_node("Relu", add_node("Add", y, x))
    x = add_node("Flatten", add_node("GlobalAveragePool", x))
    return graph.compile(add_node("MatMul", x, next(tensors).reshape(width, -1)), providers)


def _iter_layer_weights(serialised: bytes) -> Iterator[np.ndarray]:
    """Yield the flat tensor that follows each layer's name, from the input layer on.

    A tensor is a version, four lengths, and float32 values. An integer is a byte that gives
    its size, then that many bytes, little-endian.
    """
    position = 0
    while layer := _LAYER_WITH_WEIGHTS.search(serialised, position):
        position, header = layer.end(), []
        for _ in range(5):
            start, position = position + 1, position + 1 + serialised[position]
            header.append(int.from_bytes(serialised[start:position], "little"))
        tensor = np.frombuffer(serialised, "<f4", math.prod(header[1:]), position)
        position += tensor.nbytes
        yield tensor
