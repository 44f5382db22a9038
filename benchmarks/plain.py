"""The same network and run the plain way: `torch.nn`'s layers, float32, a `DataLoader`, all cores.

It is the baseline of `make bench`, and the reference that the model is tested against.
"""

import copy
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

from apn_core.checks import instance
from apn_core.config import Config
from apn_core.losses import reconstruction_loss
from apn_core.model import APN, ThesisLayers
from apn_lab.data import mnist
from apn_lab.data.digits import split_indices
from apn_lab.measure.scoring import score
from apn_lab.runs.run import Run
from apn_lab.runs.worker import peak_megabytes
from apn_lab.system import devices
from apn_lab.system.files import write_atomically

# Our name for each group of parameters, and torch's.
NAMES = {
    "source_attention.norm.": "encoder.norm1.",
    "source_attention.query_key_value.": "encoder.self_attn.in_proj_",
    "source_attention.out.": "encoder.self_attn.out_proj.",
    "source_feed_forward.norm.": "encoder.norm2.",
    "source_feed_forward.expand.": "encoder.linear1.",
    "source_feed_forward.out.": "encoder.linear2.",
    "target_attention.norm.": "decoder.norm1.",
    "target_attention.query_key_value.": "decoder.self_attn.in_proj_",
    "target_attention.out.": "decoder.self_attn.out_proj.",
    "cross_attention.norm_source.": "encoder_norm.",
    "cross_attention.norm_target.": "decoder.norm2.",
    "cross_attention.query.": "decoder.multihead_attn.in_proj_",
    "cross_attention.key_value.": "decoder.multihead_attn.in_proj_",
    "cross_attention.out.": "decoder.multihead_attn.out_proj.",
    "target_feed_forward.norm.": "decoder.norm3.",
    "target_feed_forward.expand.": "decoder.linear1.",
    "target_feed_forward.out.": "decoder.linear2.",
}


def in_torch_names(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A model's parameters, or their gradients, named and packed as the plain model has them."""
    packed: dict[str, list[Tensor]] = {}
    for name, tensor in tensors.items():
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        packed.setdefault(name, []).append(tensor)
    return {name: torch.cat(parts) for name, parts in packed.items()}


class DecoderLayer(nn.TransformerDecoderLayer):
    """torch's decoder layer, but it keeps the cross-attention weights that torch throws away."""

    def _mha_block(self, x: Tensor, mem: Tensor, *_: Any, **__: Any) -> Tensor:
        mixed, self.weights = self.multihead_attn(x, mem, mem, average_attn_weights=False)
        return mixed


class PlainTranslation(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        sizes = (config.dim, config.heads, config.expansion * config.dim)
        options: dict[str, Any] = {
            "dropout": config.dropout,
            "batch_first": True,
            "norm_first": not config.post_norm,
        }
        self.encoder = nn.TransformerEncoderLayer(*sizes, **options)
        self.encoder_norm = nn.Identity() if config.post_norm else nn.LayerNorm(config.dim)
        self.decoder = DecoderLayer(*sizes, **options)

    def forward(self, source: Tensor, target: Tensor, routing: None) -> tuple[Tensor, Tensor]:
        source = self.encoder_norm(self.encoder(source))
        target = self.decoder(target.expand(len(source), -1, -1), source)
        return target, self.decoder.weights


def plain_model(model: APN) -> APN:
    """A copy of `model`, with the same weights, whose translations are torch's own layers."""
    plain = copy.deepcopy(model)
    layers = instance("the layers", plain.layers, ThesisLayers)
    for translations in (layers.translations, layers.separate_translations):
        for level in range(len(translations)):
            translations[level] = PlainTranslation(model.config)
    plain.load_state_dict(in_torch_names(model.state_dict()))
    return plain


def plain_run(run: Run) -> dict[str, Any]:
    """Train and score. Returns the parts of a run record that the benchmark reads."""
    with tempfile.TemporaryDirectory() as root:
        for name in mnist.MD5:
            write_atomically(Path(root, "MNIST", "raw", name), mnist.read(name))
        digits = datasets.MNIST(root, transform=transforms.ToTensor())
    config = run.config
    torch.set_num_threads(devices.cores())
    torch.manual_seed(config.seed)
    training = Subset(digits, split_indices()[0][: run.data.train].tolist())
    loader = DataLoader(training, config.batch_size, shuffle=True)
    model = plain_model(APN(config))
    optimiser = torch.optim.AdamW(
        model.parameters(), config.learning_rate, weight_decay=config.weight_decay
    )
    curves = []
    for _ in range(config.epochs):
        started = time.perf_counter()
        total = 0.0
        for images, _ in loader:
            loss = reconstruction_loss(model.parse(images).reconstruction, images, config)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), config.gradient_clip)
            optimiser.step()
            total += loss.item() * len(images)
        seconds = time.perf_counter() - started
        curves.append({"reconstruction": total / run.data.train, "seconds": seconds})
    scores = score(model.eval(), *run.data.load())
    return {
        "curves": curves,
        "scores": scores,
        "hardware": {"precision": "float32", "peak_megabytes": peak_megabytes()},
    }
