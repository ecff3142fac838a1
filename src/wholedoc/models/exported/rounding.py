"""An ONNX graph's matrix products in int8. Each token is rounded on its own, so batch mates change no score."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_LEVELS = 127  # on each side of zero
_BLOCKS = 128, 64, 32, 16  # weights that share a scale: the most that divide a row


def round_to_int8(path: Path) -> None:
    graph = (model := onnx.load(path)).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in stored:
            continue
        inputs, outputs = (weights := numpy_helper.to_array(stored[node.input[1]])).shape
        if block := next((size for size in _BLOCKS if inputs % size == 0), None):
            blocks = weights.T.reshape(outputs, -1, block)
            scales = np.abs(blocks).max(axis=2).clip(min=1e-12) / _LEVELS
            arrays = {"levels": (np.round(blocks / scales[..., None]) + 128).astype(np.uint8), "scales": scales}
            added = {
                f"{node.name}.{part}": numpy_helper.from_array(a, f"{node.name}.{part}") for part, a in arrays.items()
            }
            shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": block, "accuracy_level": 4}  # 4 is int8 sums
            node.CopyFrom(
                helper.make_node("MatMulNBits", [node.input[0], *added], node.output, domain="com.microsoft", **shape)
            )
            stored |= added
    used = {name for node in graph.node for name in node.input}
    graph.ClearField("initializer")
    graph.initializer.extend(tensor for name, tensor in stored.items() if name in used)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
