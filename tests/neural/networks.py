"""Tiny ONNX models and plain functions that mock pretrained networks."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.signal import welch


def write_model(
    path, shape, nodes, weights=None, outputs=("vector",), inputs=("x",), **save_options
):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, str(path), **save_options)
    return path


def write_face_model(path, seed=0, **save_options):
    """Pool 3 x 112 x 112 to 3 x 14 x 14 and project that; return the projection."""
    projection = np.random.default_rng(seed).normal(size=(3 * 14 * 14, 64)).astype(np.float32)
    nodes = [
        helper.make_node("AveragePool", ["x"], ["pooled"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("MatMul", ["flat", "projection"], ["vector"]),
    ]
    write_model(path, ["batch", 3, 112, 112], nodes, {"projection": projection}, **save_options)
    return projection


def write_maximum_model(path, shape=("batch", "time", 80), **options):
    """Write a model with the maximum over the second axis, and optionally the minimum."""
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["vector"], axes=[1], keepdims=0),
        helper.make_node("ReduceMin", ["x"], ["minimum"], axes=[1], keepdims=0),
    ]
    return write_model(path, shape, nodes, **options)


def thumbnail(image):
    rows, columns = (np.linspace(0.2, 0.8, 12)[:, None] * image.shape[:2]).astype(int).T
    pixels = image[np.ix_(rows, columns)].mean(axis=2).ravel()
    return pixels - pixels.mean()


def spectrum(samples):
    levels = np.log(welch(samples, nperseg=128)[1])
    return levels - levels.mean()
