"""Training steps of a recurrent family, beside the same network on packed float32 `nn.LSTM` or `nn.GRU`.

python benchmarks/recurrent.py RECIPE CORPUS_FILE [--setting value]...

Both get the same batches, grouped by length, and take turns. A frozen encoder has seen the batches before, as it has
after the first epoch.
"""

import copy
import sys
import time
from itertools import islice

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import hf_mrc
from hf_mrc.families import FAMILIES
from hf_mrc.features import TrainingFeatures
from hf_mrc.modeling.recurrent import BidirectionalEncoder
from hf_mrc.precision import accelerates_bfloat16
from hf_mrc.recipes import merge, parse_flags, read_recipe
from hf_mrc.samplers import LengthGroups
from hf_mrc.starts import family_settings

EXAMPLES, BATCHES = 2000, 20


class PackedEncoder(BidirectionalEncoder):
    def __init__(self, padded):
        nn.Module.__init__(self)
        layer = padded.forwards
        self.layer = type(layer)(layer.input_size, layer.hidden_size, batch_first=True, bidirectional=True)
        backwards = {f"{name}_reverse": weight for name, weight in padded.backwards.state_dict().items()}
        self.layer.load_state_dict(layer.state_dict() | backwards)

    def forward(self, inputs, mask):
        packed = pack_padded_sequence(inputs, mask.sum(1).clamp(min=1), batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.layer(packed)[0], batch_first=True, total_length=mask.shape[1])[0]


def packed_copy(model):
    model = copy.deepcopy(model)
    for name, module in list(model.named_modules()):
        if isinstance(module, BidirectionalEncoder):
            model.set_submodule(name, PackedEncoder(module))
    return model


def stepper(model, bfloat16):
    optimizer = torch.optim.AdamW([weight for weight in model.train().parameters() if weight.requires_grad], fused=True)

    def step(batch):
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            for side in {"input_pieces", "question_pieces"} & batch.keys():
                model.frozen(batch[side], batch[side].shape[1])
            started = time.perf_counter()
            loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - started

    return step


def prepare(recipe, path, *flags):
    settings, corpus = merge(read_recipe(recipe), parse_flags(flags)), hf_mrc.load_corpus(path)
    corpus = corpus.select(range(min(EXAMPLES, len(corpus))))
    known = {name for group in family_settings(FAMILIES[settings["family"]]) for name in group}
    model, processor = hf_mrc.new_model(
        settings["family"], corpus, **{key: settings[key] for key in known & settings.keys()}
    )
    features, size = TrainingFeatures(corpus, processor), int(settings["per_device_train_batch_size"])
    order = iter(LengthGroups(features, size))
    batches = [processor.collate([features[index] for index in islice(order, size)]) for _ in range(BATCHES + 1)]
    return model, batches, str(settings.get("bf16", accelerates_bfloat16(torch.device("cpu")))).lower() == "true"


if __name__ == "__main__":
    model, batches, bfloat16 = prepare(*sys.argv[1:])
    steps = {"packed float32": stepper(packed_copy(model), False), "ours": stepper(model, bfloat16)}
    seconds = torch.tensor([[step(batch) for step in steps.values()] for batch in batches])[1:].mean(0)
    times = ", ".join(f"{name} {1000 * each:.0f} ms" for name, each in zip(steps, seconds, strict=True))
    print(f"{' '.join(sys.argv[1:])}: a step takes {times}: {seconds[0] / seconds[1]:.1f} times as fast")
