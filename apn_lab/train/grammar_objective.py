"""Training a grammar. Its objective is the code length of its inputs, and nothing else."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from apn_core.contexts import seeded
from apn_core.grammar.config import LONGEST, GrammarConfig
from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_core.grammar.words import BYTES, UNKNOWN, Words, look, spelling
from apn_lab.system import weights
from apn_lab.train.loop import BaseObjective, Terms

Inputs = Sequence[Sequence[Any]]  # each is a list of words, or of (points, 2) arrays
WARM_UP = 30  # steps
BLUNTEST = (
    0.25  # the first weight of the strokes' log densities. Soft choices bring more queries into use
)
COOLING = 0.5  # the last share of training, over which the learning rates fall to zero
CONTEXTS = 1000  # the commonest words, by whose company a word's first key is made


def inputs_of(name: str, inputs: Any, config: GrammarConfig) -> Inputs:
    def fits(one: Any) -> bool:
        sized = isinstance(one, list | tuple) and 1 <= len(one) <= LONGEST
        return sized and all(isinstance(token, str) == (config.tokens == "words") for token in one)

    if not isinstance(inputs, list | tuple) or not inputs or not all(map(fits, inputs)):
        raise ValueError(
            f"{name} must hold lists of 1 to {LONGEST} {config.tokens}. `fit` takes files and plain text"
        )
    return inputs


@torch.no_grad()
def learn_words(plug: Words, sentences: Inputs) -> None:
    """Keep the commonest words and looks. Words that have like neighbours start with like keys."""
    size, typed = (
        len(plug.keys),
        Counter(token for one in sentences for token in one if spelling(token)),
    )
    words, kept = Counter[str](), Counter[str]()
    for token, count in typed.items():
        words[spelling(token)] += count
    common = {
        word for word, _ in words.most_common(size - size // 25 - 1) if len(word.encode()) <= BYTES
    }
    for token, count in typed.items():
        kept[spelling(token) if spelling(token) in common else look(token)] += count
    names = [UNKNOWN, *(name for name, _ in kept.most_common(size - 1))]
    rows = b"".join(name.encode().ljust(BYTES, b"\0") for name in names).ljust(size * BYTES, b"\0")
    plug.spellings.copy_(torch.tensor(list(rows)).view(size, BYTES))

    text = torch.cat(
        [part for one in sentences for part in (plug.encode(one), torch.tensor([size]))]
    )
    counts = text.bincount()[:size] + 0.5
    plug.shares.copy_(counts / counts.sum())
    company, context = [], torch.where(text == size, CONTEXTS + 1, text.clamp(max=CONTEXTS))
    for offset in (1, -1, 2, -2):
        pairs = (text * (CONTEXTS + 2) + context.roll(offset)).bincount(
            minlength=(size + 1) * (CONTEXTS + 2)
        )
        company.append((pairs.view(size + 1, -1)[:size] / counts[:, None]).sqrt() / abs(offset))
    table = torch.cat(company, 1)
    directions, lengths, _ = torch.svd_lowrank(table - table.mean(0), min(plug.keys.shape))
    plug.keys[:, : len(lengths)] = nn.functional.normalize(directions * lengths.sqrt())


def prepare(model: Grammar, inputs: Inputs) -> None:
    """Give a grammar of words its vocabulary, unless it has one."""
    if isinstance(model.tokens, Words) and not model.tokens.vocabulary:
        with seeded(model.config.seed):
            learn_words(model.tokens, inputs)


def augment(batch: Tensor, jitter: float, random: torch.Generator) -> Tensor:
    """Other hands: each stroke strays and turns, then the page bends, slants and stretches."""

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(batch), *shape, generator=random)

    count, size = batch.shape[1], 2 * jitter * torch.rand(len(batch), 1, 1, 1, generator=random)
    own = batch - batch.mean(2, keepdim=True)
    batch = batch + size * (0.015 * noise(count, 1, 2) + own @ (0.08 * noise(count, 2, 2)))
    batch = batch + size * 0.02 * (3 * batch @ noise(1, 2, 3) + 6 * noise(1, 1, 3)).sin() @ noise(
        1, 3, 2
    )
    return batch + size * 0.06 * batch @ noise(1, 2, 2)


def by_length(encoded: Sequence[Tensor], order: Sequence[int], size: int) -> list[Tensor]:
    """The numbers in `order`, in batches of at most `size` inputs of one length."""
    groups = defaultdict(list)
    for number in order:
        groups[len(encoded[number])].append(number)
    return [batch for numbers in groups.values() for batch in torch.tensor(numbers).split(size)]


@torch.no_grad()
def code_length(model: Grammar, inputs: Inputs) -> float:
    """Bits a token. For strokes it is a density's, and can be below 0."""
    encoded = [model.tokens.encode(one) for one in inputs]
    batches = by_length(encoded, range(len(encoded)), model.config.batch_size)
    nats = -sum(
        model.up(torch.stack([encoded[number] for number in batch])).sum().item()
        for batch in batches
    )
    return nats / math.log(2) / sum(map(len, encoded))


def parsed(model: Grammar, inputs: Inputs, binary: bool = False) -> list[Branch]:
    """`model.parse` for inputs of any lengths."""
    encoded, trees = [model.tokens.encode(one) for one in inputs], dict[int, Branch]()
    for batch in by_length(encoded, range(len(encoded)), 8):
        found = model.parse(torch.stack([encoded[number] for number in batch]), binary)
        trees.update(zip(batch.tolist(), found, strict=True))
    return [trees[number] for number in range(len(encoded))]


class CodeLength(BaseObjective):
    """It counts its calls, to know how far through the config's epochs it is."""

    model: Grammar
    steps: Tensor

    def __init__(self, model: Grammar, inputs: Inputs) -> None:
        super().__init__()
        self.model, self.config, self.device = model, model.config, model.device
        self.encoded = [model.tokens.encode(one) for one in inputs]
        self.total = self.config.epochs * len(self.batches(torch.Generator()))
        self.register_buffer("steps", torch.tensor(0))

    def batches(self, random: torch.Generator) -> list[Tensor]:
        order = torch.randperm(len(self.encoded), generator=random).tolist()
        batches = by_length(self.encoded, order, self.config.batch_size)
        return [batches[number] for number in torch.randperm(len(batches), generator=random)]

    def forward(self, batch: Tensor, random: torch.Generator = torch.default_generator) -> Terms:
        self.steps += 1
        inputs = torch.stack([self.encoded[number] for number in batch.tolist()])
        if self.config.tokens == "strokes":
            risen = int(self.steps) / max(self.config.anneal * self.total, 1)
            self.model.tokens.sharpness = min(BLUNTEST + (1 - BLUNTEST) * risen, 1)
            inputs = augment(inputs, self.config.jitter, random)
        return {"nats": -self.model.up(inputs).mean()}

    def optimisers(self) -> list[Optimizer]:
        """For strokes, the maps that all queries share learn slowly, or most queries fall out of use."""
        model, rate = self.model, self.config.learning_rate
        shared, slow = (
            [*model.root.parameters(), *model.roles.parameters()],
            self.config.tokens == "strokes",
        )
        own = {"params": [model.queries, *model.tokens.parameters()]}
        return [
            Adam(
                [own, {"params": shared, "lr": rate / 40 if slow else rate}],
                rate,
                (0.75, 0.999),
                fused=True,
            )
        ]

    def pace(self) -> float:
        step = int(self.steps)
        return min((step + 1) / WARM_UP, 1, (self.total - step) / (COOLING * self.total))

    def about(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for one in self.encoded:
            digest.update(one.cpu().numpy().tobytes() + b"\n")
        return {"inputs": digest.hexdigest(), "own": weights.custom_parts(self.model)}

    @staticmethod
    def validate(model: Grammar, validation: Inputs) -> dict[str, float]:
        return {"validation_bits": code_length(model, validation)}
