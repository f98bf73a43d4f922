"""Pretrained word vectors: how well a word follows others, even where the pair was never counted.

Most close calls give a ה or a ו to one side or the other, and turn on agreement. Glued examples
teach that too slowly, whereas every word of the corpus teaches it here.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.numpy_helper import to_array
from torch import Tensor, nn
from torch.nn import functional

from hebspace_cli.lexicon.morphology import best_stem
from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.lexicon.tables import Lexicon, word_entry
from hebspace_cli.lexicon.traits import TRAIT_ROWS, TRAITS, list_traits
from hebspace_cli.runtime.folder import ModelFolder, open_folder
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.spacing.bundled.evidence import PIECES
from hebspace_cli.spacing.bundled.model import CHAR_BERT
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import SPACE
from hebspace_cli.text.words import Words, find_words, mark_beside, mark_key
from hebspace_cli.training.bundled.corpus import Part
from hebspace_cli.training.bundled.loop import train
from hebspace_cli.training.bundled.recipe import Settings

RUN = 16  # words predicted in a row
RUNS_IN_BATCH = 768
TUNING_PACE = 0.4  # of the learning rates, for vectors that start from another model's
RIVALS = 128  # other words of the batch that the true next word must beat
# Among a gap's pieces: the four of the reading through it, then the three of the one across it.
PAIRS = ((0, 1), (1, 2), (2, 3), (4, 5), (5, 6))
TRIPLES = ((0, 1, 2), (1, 2, 3), (4, 5, 6))


def _head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, 64))


class WordModel(nn.Module):
    """The dot product of a history and a word estimates their pointwise mutual information."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.table: Tensor = nn.Parameter(torch.randn(TRAIT_ROWS, width) * 0.05)
        self.word, self.after_one, self.after_two = _head(width), _head(width), _head(2 * width)
        self.description_width = PIECES * width + len(PAIRS) + len(TRIPLES)

    def loss(self, traits: Tensor) -> Tensor:
        bags = functional.embedding_bag(traits.flatten(0, 1), self.table, mode="sum")
        vectors = bags.unflatten(0, traits.shape[:2])  # [runs, RUN + 2, width]
        words = self.word(vectors[:, 2:])
        rivals = words.flatten(0, 1)[torch.randint(len(words) * RUN, (RIVALS,))]
        last, both = vectors[:, 1:-1], torch.cat([vectors[:, :-2], vectors[:, 1:-1]], 2)
        total = 0.0
        for history in (self.after_one(last), self.after_two(both)):
            true = (history * words).sum(-1).float()
            others = (history @ rivals.T).float().logsumexp(-1)
            # The second term pins the scale, so that scores compare across histories.
            total += functional.softplus(others - true) + 0.02 * (others - math.log(RIVALS)) ** 2
        return torch.mean(total)

    def freeze(self) -> None:
        """Stop learning, and keep the table at a byte a number: it is most of the file."""
        table = self.requires_grad_(False).table.data
        self.step = 4 * table.std().item() / 127
        self.spread = table.std().item() * math.sqrt(TRAITS) * 2
        del self.table
        self.register_buffer("table", (table / self.step).round().clamp(-127, 127).to(torch.int8))

    def describe(self, traits: Tensor) -> Tensor:
        """From [..., PIECES, TRAITS]: each piece's vector, and how well each follows the last."""
        vectors = functional.embedding(traits, self.table).float().sum(-2) * self.step

        def pieces(groups: Sequence[Sequence[int]], place: int) -> Tensor:
            return vectors.index_select(-2, vectors.new_tensor([g[place] for g in groups]).long())

        words = self.word(pieces(PAIRS, 1))
        fits = (self.after_one(pieces(PAIRS, 0)) * words).sum(-1)
        histories = self.after_two(torch.cat([pieces(TRIPLES, 0), pieces(TRIPLES, 1)], -1))
        thirds = torch.cat([words[..., 1:3, :], words[..., 4:, :]], -2)  # the triples' last pairs
        # The fits matter most, so they enter larger than the vectors do.
        return torch.cat(
            [fits, (histories * thirds).sum(-1), vectors.flatten(-2) / self.spread], -1
        )


def pretrain_words(parts: Sequence[Part], lexicon: Lexicon, settings: Settings) -> WordModel:
    texts = [part for part in parts if not part.is_list]
    streams = [_traits_of(part.codes, lexicon) for part in texts]
    weights = np.repeat([part.weight for part in texts], list(map(len, streams)))
    tokens = np.concatenate(streams)
    odds = torch.tensor(weights[: -RUN - 2 : RUN], dtype=torch.float64).cumsum(0)
    runs = max(8, min(RUNS_IN_BATCH, len(odds) // 100))
    steps = math.ceil(settings.word_epochs * len(odds) / runs)

    def batches() -> Iterator[tuple[float, list[Tensor]]]:
        for step in range(steps):
            starts = torch.searchsorted(odds, torch.rand(runs, dtype=odds.dtype) * odds[-1]) * RUN
            rows = tokens[starts.numpy()[:, None] + np.arange(RUN + 2)]
            yield (step + 0.5) / steps, [torch.from_numpy(rows.astype(np.int32))]

    stored = settings.word_vectors
    model = stored_vectors(open_folder(stored)) if stored else WordModel(settings.word_width)
    heads = [parameter for parameter in model.parameters() if parameter is not model.table]
    pace = TUNING_PACE if stored else 1.0
    rates = [([model.table], 1.5e-2 * pace), (heads, 4e-3 * pace)]
    train(model, model.loss, batches(), rates, weight_decay=0.02, title="word vectors")
    model.freeze()
    return model


def stored_vectors(folder: ModelFolder) -> WordModel:
    """The word model inside a folder's char-BERT, ready to learn again."""
    graph = onnx.load(folder.file(CHAR_BERT)).graph
    stored = {each.name: torch.tensor(to_array(each)) for each in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    takers = {name: node for node in graph.node for name in node.input}
    node = takers["words.table"]
    while node.op_type != "Mul":
        node = takers[node.output[0]]
    state = {"table": stored["words.table"] * stored[node.input[1]]}
    # The exporter keeps a bias's name, but not that of the weight that it transposes.
    for name in stored:
        if name.startswith("words.") and name.endswith(".bias"):
            layer = name.removeprefix("words.").removesuffix("bias")
            weight = stored[makers[takers[name].input[0]].input[1]]
            state |= {f"{layer}bias": stored[name], f"{layer}weight": weight.T}
    model = WordModel(state["table"].shape[1])
    model.load_state_dict(state)
    return model


def _traits_of(codes: Bytes, lexicon: Lexicon) -> NDArray[np.uint16]:
    """[tokens, TRAITS]: each word, and any punctuation mark after it."""
    words = find_words(codes)
    look_up(lexicon, words)
    ids = np.empty(2 * TRAITS * len(words.keys), np.int32)
    return ids[: _list_all(lexicon, codes, words, ids)].astype(np.uint16).reshape(-1, TRAITS)


@kernel
def _list_all(lexicon: Lexicon, codes: Bytes, words: Words, ids: NDArray[np.int32]) -> int:
    at = int64(0)
    for word in range(len(words.keys)):
        start, end = int64(words.starts[word]), int64(words.ends[word])
        entry = int64(words.entries[word])
        stem_start, stem = best_stem(lexicon, codes, start, end)
        list_traits(codes, (start, stem_start, end), words.keys[word], entry, stem, ids, at)
        at += TRAITS
        mark = mark_beside(codes, end, 1)
        if mark != SPACE:
            key = mark_key(mark)
            list_traits(codes, (end, end, end), key, word_entry(lexicon, key), int64(0), ids, at)
            at += TRAITS
    return at
