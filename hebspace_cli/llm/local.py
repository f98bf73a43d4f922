"""Asking a decoder on this machine, in batches, greedily."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.hardware import describe_hardware
from hebspace_cli.llm.answers import Failure, Reply, token_limit
from hebspace_cli.llm.decoder import open_decoder
from hebspace_cli.llm.guide import Guide, Vocabulary
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.training.runs import uses_bf16

TOO_LONG = Failure("too long for the model's context; split the text into sentences")
UNWRITABLE = Failure("holds a character that the model's tokenizer cannot write")


@dataclass(frozen=True)
class _Request:
    index: int
    text: str
    prompt: list[int]
    limit: int  # the most tokens that its answer may take


class LocalModel:
    def __init__(
        self, name: str, chat: bool, guided: bool, *, batch_size: int, device: str, precision: str
    ) -> None:
        """Everything slow happens here, so that it stays out of the timing."""
        self.device = _torch_device(device)
        self.hardware = describe_hardware(torch.get_num_threads(), [self.device])
        self._decoder = open_decoder(name)
        self._prompt = self._decoder.chat_tokens if chat else self._decoder.src_tokens
        self._prompt("")  # a missing chat template shows before the weights load
        self._vocabulary = Vocabulary(self._decoder.tokenizer) if guided else None
        self._model = self._decoder.load_model(bf16=uses_bf16(precision), device=self.device)
        self._stops = self._model.generation_config.eos_token_id
        self._batch_size = batch_size

    def replies(self, texts: Sequence[str], guided: bool) -> Iterator[tuple[int, Reply]]:
        """Each text's index and reply, as they are ready."""
        vocabulary = self._vocabulary if guided else None
        requests = []
        for index, text in enumerate(texts):
            prompt = self._prompt(text)
            room = self._decoder.context - len(prompt)
            if len(self._decoder.tokens(text)) >= room:
                yield index, TOO_LONG
            elif vocabulary and not vocabulary.can_write(text):
                yield index, UNWRITABLE
            else:
                requests.append(_Request(index, text, prompt, min(room, token_limit(text))))
        for batch in self._batches(requests):
            for request, tokens in zip(batch, self._generate(batch, vocabulary), strict=True):
                yield request.index, self._reply(tokens[: request.limit], guided)

    def _batches(self, requests: Sequence[_Request]) -> Iterator[list[_Request]]:
        """Longest first, so that a lack of memory shows at once. Padding must fit the context."""
        batch: list[_Request] = []
        for request in sorted(requests, key=lambda request: -len(request.prompt)):
            if batch and (
                len(batch) == self._batch_size
                or len(batch[0].prompt) + request.limit > self._decoder.context
            ):
                yield batch
                batch = []
            batch.append(request)
        if batch:
            yield batch

    def _generate(
        self, batch: Sequence[_Request], vocabulary: Vocabulary | None
    ) -> list[list[int]]:
        inputs = self._decoder.tokenizer.pad(
            {"input_ids": [request.prompt for request in batch]},
            padding_side="left",
            return_attention_mask=True,
            return_tensors="pt",
        ).to(self.device)
        options: dict[str, Any] = {"max_new_tokens": max(request.limit for request in batch)}
        if vocabulary:
            guides = [Guide(request.text, vocabulary, self._stops) for request in batch]
            options["prefix_allowed_tokens_fn"] = lambda row, tokens: guides[row].allowed_after(
                int(tokens[-1])
            )
        try:
            written = self._model.generate(**inputs, **options, use_cache=True)
        except torch.OutOfMemoryError:
            raise HebspaceError("the GPU ran out of memory; lower --batch-size") from None
        return written[:, inputs["input_ids"].shape[1] :].tolist()

    def _reply(self, tokens: list[int], guided: bool) -> Reply:
        end = next((at for at, token in enumerate(tokens) if token in self._stops), None)
        if end is None and guided:  # only the context can cut a guided answer short
            return TOO_LONG
        # The tokenizer's own reading of the tokens, so that scoring also checks the guide.
        return self._decoder.tokenizer.decode(tokens[:end], clean_up_tokenization_spaces=False)


def _torch_device(device: str) -> str:
    index = gpu_index(device)
    if index is None:
        return "cuda:0" if device == "auto" and torch.cuda.is_available() else "cpu"
    if index >= torch.cuda.device_count():
        raise HebspaceError(f"torch sees no {device}; install a CUDA build or use --device cpu")
    return f"cuda:{index}"
