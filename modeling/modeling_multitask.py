"""The multi-task generative reader (Qian, Huang, Zou and Hong 2020)."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, Cache, DynamicCache, GenerationMixin
from transformers.activations import ACT2FN
from transformers.utils import ModelOutput

from .configuration_multitask import MultiTaskGenerativeQAConfig
from .labels import KINDS
from .loading import WholeModel
from .prefix_lm import PADDING, PSEUDO, SOURCE, TARGET, relative_buckets, smoothed_loss, visibility
from .processing_reader import IGNORED, first_position
from .warm_start import warm_start


@dataclass
class MultiTaskOutput(ModelOutput):
    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    """With labels, [real target tokens, vocabulary]. Without, [batch, 1, vocabulary] for the answer's next token."""
    start_logits: torch.Tensor | None = None
    end_logits: torch.Tensor | None = None
    type_logits: torch.Tensor | None = None
    losses: dict[str, torch.Tensor] | None = None
    """Each loss before its weight."""
    cache: Cache | None = None


class ForMultiTaskGenerativeQA(WholeModel, GenerationMixin):
    """A stock encoder run as a prefix language model, with a span head and an answer-type head on the source."""

    config_class = MultiTaskGenerativeQAConfig
    base_model_prefix = "backbone"
    accepts_loss_kwargs = False
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _tied_weights_keys = {"lm_head.weight": "backbone.embeddings.word_embeddings.weight"}

    def __init__(self, config: MultiTaskGenerativeQAConfig) -> None:
        super().__init__(config)
        encoder: Any = config.text_config
        self.backbone = AutoModel.from_config(encoder)
        if hasattr(self.backbone, "pooler"):
            self.backbone.pooler = None
        width, embedding_width = encoder.hidden_size, self.get_input_embeddings().embedding_dim
        self.lm_transform = nn.Sequential(
            OrderedDict(
                dense=nn.Linear(width, embedding_width),
                activation=ACT2FN[encoder.hidden_act],
                LayerNorm=nn.LayerNorm(embedding_width, eps=encoder.layer_norm_eps),
            )
        )
        self.lm_head = nn.Linear(embedding_width, encoder.vocab_size)
        self.span_head = nn.Linear(width, 2) if config.extraction_weight else None
        self.type_head = nn.Linear(width, len(KINDS)) if config.type_weight else None
        buckets = config.relative_position_buckets
        self.relative_bias = nn.Embedding(buckets, encoder.num_attention_heads) if buckets else None
        if self.can_generate():
            # Unset, the library's limit of 20 tokens would count the source.
            self.generation_config.update(
                max_new_tokens=42, eos_token_id=config.eos_token_id, pad_token_id=config.pad_token_id
            )
        self.post_init()
        # FSDP must keep the embeddings with the LM head that shares their weights.
        self._no_split_modules = {type(self.backbone.encoder.layer[0]).__name__}

    @classmethod
    def from_encoder(cls, encoder: str, lm_head_from: str | None = None, **settings: Any) -> "ForMultiTaskGenerativeQA":
        """Start from a stock checkpoint, keeping its span head and its LM head, or that of `lm_head_from`."""
        return warm_start(cls, encoder, lm_head_from, settings)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        passage_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        pseudo_ids: torch.Tensor | None = None,
        start_positions: torch.Tensor | None = None,
        end_positions: torch.Tensor | None = None,
        type_labels: torch.Tensor | None = None,
        cache: Cache | None = None,
        return_dict: bool = True,
    ) -> MultiTaskOutput:
        """
        Args:
            input_ids: The source, padded on either side, then any of the answer so far; less what `cache` holds.
            attention_mask: The real tokens, those in `cache` included.
            passage_mask: The passage's tokens. It is as wide as the source, and without it all is source.
            labels: The answer with its end token, padded on the right with -100.
            pseudo_ids: What stands in for each label while it is predicted; by default the mask token.
        """
        cached = cache.get_seq_length() if cache is not None else 0
        if attention_mask is None:
            attention_mask = input_ids.new_ones(len(input_ids), cached + input_ids.shape[1])
        real = attention_mask.bool()
        passage_mask = real if passage_mask is None else passage_mask.bool()
        source_width = passage_mask.shape[1]
        ids, roles, positions = self._layout(input_ids, real, source_width, labels, pseudo_ids)
        hidden = self._encode(ids, roles, positions, passage_mask, cache)

        outputs, losses = {}, {}
        if labels is None:
            outputs["logits"] = self.lm_head(self.lm_transform(hidden[:, -1:]))
        else:
            scored = labels != IGNORED
            outputs["logits"] = self.lm_head(self.lm_transform(hidden[:, -labels.shape[1] :][scored]))
            smoothing, padding = self.config.label_smoothing, self.config.pad_token_id
            losses["generation"] = smoothed_loss(outputs["logits"], labels[scored], smoothing, padding).mean()
        if cache is not None:
            cache.crop(real.shape[1] - roles.shape[1])  # The tokens added here are not part of the text.

        rows, cls_columns = torch.arange(len(ids), device=ids.device), real.long().argmax(1)
        if self.span_head is not None and not cached:
            allowed = passage_mask.scatter(1, cls_columns[:, None], True)
            logits = self.span_head(hidden[:, :source_width]).float()
            starts, ends = logits.masked_fill(~allowed[..., None], torch.finfo(logits.dtype).min).unbind(-1)
            outputs.update(start_logits=starts, end_logits=ends)
            if start_positions is not None and end_positions is not None:
                losses["extraction"] = _mean_loss(starts, start_positions) + _mean_loss(ends, end_positions)
        if self.type_head is not None and not cached:
            outputs["type_logits"] = self.type_head(hidden[rows, cls_columns]).float()
            if type_labels is not None:
                losses["type"] = _mean_loss(outputs["type_logits"], type_labels)
        if losses:
            outputs["loss"] = sum(self.config.loss_weights[name] * loss for name, loss in losses.items())
        return MultiTaskOutput(**outputs, losses=losses or None, cache=cache)

    def _layout(
        self,
        input_ids: torch.Tensor,
        real: torch.Tensor,
        source_width: int,
        labels: torch.Tensor | None,
        pseudo_ids: torch.Tensor | None,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The ids to encode, and the role and position of every token, cached ones too."""
        in_source = torch.arange(real.shape[1], device=real.device) < source_width
        roles = torch.where(in_source, SOURCE, TARGET) * real
        positions, following = real.cumsum(1) - 1, real.sum(1, keepdim=True)
        if labels is None:
            blocks = [
                (torch.full_like(following, self.config.mask_token_id), torch.full_like(following, PSEUDO), following)
            ]
        else:
            scored = labels != IGNORED
            if pseudo_ids is None:
                pseudo_ids = torch.full_like(labels, self.config.mask_token_id)
            places = following + torch.arange(labels.shape[1], device=labels.device)
            # Nothing follows the longest answer's last token, so nothing would attend to it.
            targets = labels.masked_fill(~scored, self.config.pad_token_id)[:, :-1]
            blocks = [(targets, TARGET * scored[:, :-1], places[:, :-1]), (pseudo_ids, PSEUDO * scored, places)]
        ids, roles, positions = (
            torch.cat(parts, 1) for parts in zip((input_ids, roles, positions), *blocks, strict=True)
        )
        return ids, roles, positions.masked_fill(roles == PADDING, 0)

    def _encode(
        self,
        ids: torch.Tensor,
        roles: torch.Tensor,
        positions: torch.Tensor,
        passage_mask: torch.Tensor,
        cache: Cache | None,
    ) -> torch.Tensor:
        config, new = self.config, slice(roles.shape[1] - ids.shape[1], None)
        segments = torch.full_like(roles, config.target_segment)
        from_passage_on = passage_mask.cumsum(1) > 0
        segments[:, : passage_mask.shape[1]] = torch.where(
            from_passage_on, config.passage_segment, config.question_segment
        )
        # The mask is additive because eager attention would add a boolean one, and so see the future.
        bias = torch.zeros((), dtype=self.get_input_embeddings().weight.dtype, device=ids.device)
        if self.relative_bias is not None:
            distance = positions[:, None, :] - positions[:, new, None]
            buckets = relative_buckets(distance, config.relative_position_buckets, config.max_relative_position)
            bias = self.relative_bias(buckets).permute(0, 3, 1, 2)
        return self.backbone(
            input_ids=ids,
            attention_mask=torch.where(visibility(roles, positions, new)[:, None], bias, -torch.inf),
            position_ids=positions[:, new] + first_position(self.backbone.embeddings),
            token_type_ids=segments[:, new].clamp(max=config.text_config.type_vocab_size - 1),
            cache=cache,
        ).last_hidden_state

    @torch.no_grad()
    def generate(self, input_ids: torch.Tensor, generation_config: Any = None, **kwargs: Any) -> Any:
        """Continue each source with its answer. A `cache` from `forward` on that source saves encoding it again."""
        kwargs.pop("token_type_ids", None)  # Segments follow from `passage_mask`.
        source = {"attention_mask": kwargs.setdefault("attention_mask", (input_ids != self.config.pad_token_id).long())}
        source["passage_mask"] = kwargs.setdefault("passage_mask", source["attention_mask"])
        settings = (generation_config or self.generation_config).to_dict() | kwargs
        if kwargs.setdefault("use_cache", True):
            if kwargs.get("cache") is None:
                kwargs["cache"] = self(input_ids, **source, cache=DynamicCache()).cache
            # All beams share one encoding of the source.
            if (copies := max(settings["num_beams"] or 1, settings["num_return_sequences"] or 1)) > 1:
                kwargs["cache"].batch_repeat_interleave(copies)
        return super().generate(input_ids, generation_config=generation_config, **kwargs)

    def prepare_inputs_for_generation(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        passage_mask: torch.Tensor | None = None,
        cache: Cache | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        # The stock method cannot pass no ids at all, which is the first step's input once the source is cached.
        unseen = input_ids[:, cache.get_seq_length() :] if cache is not None else input_ids
        return {"input_ids": unseen, "attention_mask": attention_mask, "passage_mask": passage_mask, "cache": cache}


def _mean_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy that is zero, not undefined, when no row has a label."""
    return functional.cross_entropy(logits, labels, reduction="sum") / (labels != IGNORED).sum().clamp(min=1)
