"""Slow, literal versions of the recurrent layers, for one unpadded text."""

import re

import torch


def words_of(text):
    return re.findall(r"\w+|\S", text)


def _weights(layer):
    suffix = "" if hasattr(layer, "weight_ih") else "_l0"
    return (getattr(layer, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))


def lstm_step(layer, x, h, c):
    w, u, b, d = _weights(layer)
    i, f, g, o = (w @ x + b + u @ h + d).chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def gru_step(layer, x, h):
    w, u, b, d = _weights(layer)
    (x_r, x_z, x_n), (h_r, h_z, h_n) = (w @ x + b).chunk(3), (u @ h + d).chunk(3)
    z = (x_z + h_z).sigmoid()
    return (1 - z) * (x_n + (x_r + h_r).sigmoid() * h_n).tanh() + z * h


def _run(layer, xs):
    h = c = torch.zeros(layer.hidden_size)
    states = []
    for x in xs:
        h, c = lstm_step(layer, x, h, c) if isinstance(layer, torch.nn.LSTM) else (gru_step(layer, x, h), c)
        states.append(h)
    return torch.stack(states)


def bidirectional(encoder, xs):
    return torch.cat([_run(encoder.forwards, xs), _run(encoder.backwards, xs.flip(0)).flip(0)], 1)


def ends(states):
    half = states.shape[1] // 2
    return torch.cat([states[-1, :half], states[0, half:]])
