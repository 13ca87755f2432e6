"""CAM++ in plain PyTorch, layer by layer: the peer of the ONNX graph."""

import torch
from torch.nn import functional as F


class TorchCAMPlusPlus:
    def __init__(self, path):
        torch.set_num_threads(1)
        self.state = torch.load(path, map_location="cpu", weights_only=True)

    def apply_batch_norm(self, x, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(self.state.get(f"{name}.{part}") for part in parts))

    def apply_norm_relu(self, x, name):
        return F.relu(self.apply_batch_norm(x, f"{name}.batchnorm"), inplace=True)

    def conv1d(self, x, name, **options):
        return F.conv1d(x, self.state[f"{name}.weight"], self.state.get(f"{name}.bias"), **options)

    def conv2d(self, x, name, norm_name, stride=1):
        kernel = self.state[f"{name}.weight"]
        return self.apply_batch_norm(
            F.conv2d(x, kernel, None, (stride, 1), kernel.shape[-1] // 2), norm_name
        )

    def apply_head(self, x):
        x = F.relu(self.conv2d(x, "head.conv1", "head.bn1"))
        for block, stride in (("1.0", 2), ("1.1", 1), ("2.0", 2), ("2.1", 1)):
            name = f"head.layer{block}"
            y = F.relu(self.conv2d(x, f"{name}.conv1", f"{name}.bn1", stride))
            if stride == 2:
                x = self.conv2d(x, f"{name}.shortcut.0", f"{name}.shortcut.1", stride)
            x = F.relu(x + self.conv2d(y, f"{name}.conv2", f"{name}.bn2"))
        return F.relu(self.conv2d(x, "head.conv2", "head.bn2", 2)).flatten(1, 2)

    def apply_dense_layer(self, x, name, dilation):
        x = self.conv1d(self.apply_norm_relu(x, f"{name}.nonlinear1"), f"{name}.linear1")
        x, name = self.apply_norm_relu(x, f"{name}.nonlinear2"), f"{name}.cam_layer"
        segments = F.avg_pool1d(x, 100, ceil_mode=True).repeat_interleave(100, dim=2)
        context = x.mean(dim=2, keepdim=True) + segments[..., : x.shape[2]]
        mask = self.conv1d(F.relu(self.conv1d(context, f"{name}.linear1")), f"{name}.linear2")
        local = self.conv1d(x, f"{name}.linear_local", padding=dilation, dilation=dilation)
        return local * torch.sigmoid(mask)

    @torch.inference_mode()
    def __call__(self, energies):
        """Embed log mel energies of shape (frames, 80)."""
        x = self.apply_head(torch.from_numpy(energies).T[None, None].contiguous())
        x = self.conv1d(x, "xvector.tdnn.linear", stride=2, padding=2)
        x = self.apply_norm_relu(x, "xvector.tdnn.nonlinear")
        for block, (n_layers, dilation) in enumerate([(12, 1), (24, 2), (16, 2)], 1):
            for layer in range(1, n_layers + 1):
                new_channels = self.apply_dense_layer(
                    x, f"xvector.block{block}.tdnnd{layer}", dilation
                )
                x = torch.cat([x, new_channels], dim=1)
            name = f"xvector.transit{block}"
            x = self.conv1d(self.apply_norm_relu(x, f"{name}.nonlinear"), f"{name}.linear")
        x = self.apply_norm_relu(x, "xvector.out_nonlinear")
        x = self.conv1d(torch.cat([x.mean(2), x.std(2)], 1)[..., None], "xvector.dense.linear")
        return self.apply_batch_norm(x, "xvector.dense.nonlinear.batchnorm").numpy().ravel()
