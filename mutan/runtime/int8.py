"""The ResNet trunk in int8 on ONNX Runtime.

The graph is traced from the torch module. A checkpoint stores only what needs calibration images: the Int8Tables.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from ..errors import WeightsError
from .weight_quantization import compute_full_range_error, quantize_conv

FLOAT_OP_COUNT = 3  # the input and two convolutions: 2% of the work, and quantizing them more than doubles the error


class Int8Tables(NamedTuple):
    ranges: Tensor  # (ops, 2): the minimum and maximum of each op's output
    shifts: Tensor  # for each output channel of each convolution, the mean error of full-range int8 weights


class _Op(NamedTuple):
    """The input, a convolution or a residual sum. A fused ReLU is implemented by a range that starts at 0."""

    name: str
    inputs: list[str]
    conv: nn.Conv2d | None
    has_relu: bool


@torch.no_grad()
def calibrate_trunk(trunk: nn.Module, pixels: Tensor) -> Int8Tables:
    """Runs the fp32 `trunk` on the normalized calibration images `pixels` (B, 3, size, size)."""
    ops = _trace_ops(trunk)
    minima, maxima, channel_means = [], [], []
    for image in pixels.split(1):
        activations = _compute_activations(ops, image)
        minima.append([x.min().item() for x in activations.values()])
        maxima.append([x.max().item() for x in activations.values()])
        channel_means.append({name: x.mean((0, 2, 3)) for name, x in activations.items()})
    shifts = []
    for op in ops:
        if conv := op.conv:
            error = compute_full_range_error(conv)
            input_mean = torch.stack([means[op.inputs[0]] for means in channel_means]).mean(0)
            shifts.append((error * input_mean.view(conv.groups, -1)).sum(1))
    # Clipping the extremes of a few images loses less accuracy than a larger scale for all of them.
    minimum, maximum = torch.tensor(minima).quantile(0.25, 0), torch.tensor(maxima).quantile(0.75, 0)
    ranges = [minimum.clamp(max=0), maximum.clamp(min=0)]
    return Int8Tables(torch.stack(ranges, 1).half(), torch.cat(shifts).half())


def export_trunk(trunk: nn.Module, tables: Int8Tables) -> bytes:
    """The int8 equivalent of `trunk` as an ONNX model, for one image of any height and width."""
    return _build_onnx_model(_trace_ops(trunk), tables)


def create_session(model: bytes) -> Callable[[Tensor], Tensor]:
    """Runs a result of `export_trunk` on each image of a batch."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # A spinning thread takes a core from torch, which runs next, and from the server's other threads.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run_session(pixels: Tensor) -> Tensor:
        outputs = [session.run(None, {"input": image[None].contiguous().numpy()})[0] for image in pixels]
        return torch.from_numpy(np.concatenate(outputs)).permute(0, 3, 1, 2)

    return run_session


def _trace_ops(trunk: nn.Module) -> list[_Op]:
    op_names: dict[fx.Node, str] = {}
    ops: dict[str, _Op] = {}
    for node in fx.Tracer().trace(trunk).nodes:
        layer = trunk.get_submodule(node.target) if node.op == "call_module" else None
        inputs = [op_names[source] for source in node.all_input_nodes]
        if isinstance(layer, nn.ReLU | nn.Identity):
            op_names[node] = inputs[0]
            if isinstance(layer, nn.ReLU):
                ops[inputs[0]] = ops[inputs[0]]._replace(has_relu=True)
        elif node.op != "output":
            conv = _create_pooling_conv(_count_channels(ops, inputs[0])) if isinstance(layer, nn.AvgPool2d) else layer
            assert conv is None or isinstance(conv, nn.Conv2d), f"{node.target} has no int8 implementation"
            op_names[node], ops[node.name] = node.name, _Op(node.name, inputs, conv, has_relu=False)
    return list(ops.values())


def _compute_activations(ops: list[_Op], image: Tensor) -> dict[str, Tensor]:
    activations = {ops[0].name: image}
    for name, input_names, conv, has_relu in ops[1:]:
        inputs = [activations[input_name] for input_name in input_names]
        output = conv(*inputs) if conv else torch.add(*inputs)
        activations[name] = output.relu() if has_relu else output
    return activations


def _create_noise_image() -> Tensor:
    """Normalized pixels with edges at every scale, whose mean activations resemble those of photos."""
    generator, side = torch.Generator().manual_seed(0), 128
    grids = (torch.randn(1, 4, size, size, generator=generator) for size in (2, 3, 7, 13, 29, side))
    luminance, color = torch.stack([F.interpolate(grid, side) for grid in grids]).sum(0).tensor_split([1], 1)
    return 0.35 * luminance + 0.14 * color


def _build_onnx_model(ops: list[_Op], tables: Int8Tables) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    channel_counts = [op.conv.out_channels for op in ops if op.conv]
    shapes, expected_shapes = [list(table.shape) for table in tables], [[len(ops), 2], [sum(channel_counts)]]
    if shapes != expected_shapes:
        raise WeightsError(f"int8.ranges and int8.shifts must have the shapes {expected_shapes}, got {shapes}.")
    nodes: list[Any] = []
    constants: list[Any] = []

    def add_constants(*values: Any) -> list[str]:
        names = [f"constant{len(constants) + index}" for index in range(len(values))]
        constants.extend(map(numpy_helper.from_array, map(np.asarray, values), names))
        return names

    def add_node(op_type: str, inputs: list[str], output: str, **attributes: Any) -> None:
        nodes.append(helper.make_node(op_type, inputs, [output], **attributes))

    qparams = {op.name: _compute_qparams(*limits) for op, limits in zip(ops, tables.ranges.tolist(), strict=True)}
    qparam_names = {
        name: add_constants(np.float32(scale), np.uint8(zero_point))
        for name, (scale, zero_point) in list(qparams.items())[FLOAT_OP_COUNT - 1 :]
    }
    shifts, activations = iter(tables.shifts.split(channel_counts)), _compute_activations(ops, _create_noise_image())
    for index, (name, sources, conv, _) in enumerate(ops[1:], 1):
        inputs = [part for source in sources for part in (source, *qparam_names.get(source, ()))]
        if not conv:
            add_node("QLinearAdd", inputs + qparam_names[name], name, domain="com.microsoft")
            continue
        attributes, shift = {"strides": conv.stride, "pads": conv.padding * 2, "group": conv.groups}, next(shifts)
        if index < FLOAT_OP_COUNT:
            inputs = [f"{sources[0]} float" if index > 1 else "input", *add_constants(conv.weight, conv.bias)]
            add_node("Conv", inputs, f"{name} linear", **attributes)
            add_node("Relu", [f"{name} linear"], f"{name} float")
            if index == FLOAT_OP_COUNT - 1:
                add_node("QuantizeLinear", [f"{name} float", *qparam_names[name]], name)
        else:
            weight, scale, bias = quantize_conv(conv, shift.float(), activations[sources[0]].mean((0, 2, 3)))
            bias = bias / (scale * qparams[sources[0]][0])
            inputs += add_constants(weight, scale, np.int8(0)) + qparam_names[name] + add_constants(bias.round().int())
            add_node("QLinearConv", inputs, name, **attributes)
    add_node("DequantizeLinear", [name, *qparam_names[name]], "activations")
    add_node("Transpose", ["activations"], "output", perm=[0, 2, 3, 1])  # NHWC is ONNX Runtime's internal layout
    graph_input = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, "height", "width"])
    graph_output = helper.make_tensor_value_info("output", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "resnet", [graph_input], [graph_output], constants)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def _compute_qparams(minimum: float, maximum: float) -> tuple[float, int]:
    """The scale and zero point that map a range to uint8."""
    scale = max(maximum - minimum, 1e-3) / 255
    return scale, round(-minimum / scale)


def _create_pooling_conv(channel_count: int) -> nn.Conv2d:
    """2×2 average pooling as a convolution, which ONNX Runtime runs several times faster."""
    conv = nn.Conv2d(channel_count, channel_count, 2, stride=2, groups=channel_count, bias=False)
    nn.init.constant_(conv.weight, 0.25)
    return conv


def _count_channels(ops: dict[str, _Op], name: str) -> int:
    op = ops[name]
    return op.conv.out_channels if op.conv else _count_channels(ops, op.inputs[0]) if op.inputs else 3
