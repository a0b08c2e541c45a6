"""Paloma in PyTorch, as the yardstick for speed: plain and eager, and tuned for torch.compile."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset


class TorchPaloma(nn.Module):
    """With `shortcuts`, it takes those of jaxcast's that also pay in PyTorch."""

    def __init__(
        self, channels: int, period: int, lookback: int, horizon: int, width: int,
        dropout: float, normalize: bool, shortcuts: bool,
    ) -> None:  # fmt: skip
        super().__init__()
        self.period, self.lookback, self.rate = period, lookback, dropout
        self.normalize, self.shortcuts = normalize, shortcuts
        self.tables = nn.Parameter(torch.randn(3, channels, period))
        self.residual = nn.Linear(lookback, 4 * width)
        self.angle = nn.Linear(lookback, width)
        self.gate_and_shift = nn.Linear(lookback, 2 * width)
        self.skip = nn.Linear(lookback, width)
        self.mix_phase, self.mix_amplitude, self.fuse = (nn.Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, horizon)

    def controls(self, clock: Tensor) -> list[Tensor]:
        phase = (clock[:, None] + torch.arange(self.lookback, device=clock.device)) % self.period
        prototype, p, a = self.tables[:, :, phase].transpose(1, 2)
        angle = math.pi * torch.tanh(self.angle(p))
        gate, shift = self.gate_and_shift(a).chunk(2, dim=-1)
        return [prototype, angle.cos(), angle.sin(), gate.sigmoid(), shift]

    def dropout(self, hidden: Tensor) -> Tensor:
        if not (self.shortcuts and self.training and self.rate):
            return functional.dropout(hidden, self.rate, self.training)
        options = {"dtype": torch.int32, "device": hidden.device}
        bits = torch.arange(hidden.numel(), **options).view(hidden.shape)
        bits = bits + torch.randint(2**30, (), **options)
        for shift, multiplier in ((16, -2048144789), (13, -1028477387)):
            bits = (bits ^ (bits >> shift)) * multiplier
        return torch.where(bits >= int((self.rate - 0.5) * 2**32), hidden / (1 - self.rate), 0.0)

    def forward(self, x: Tensor, clock: Tensor) -> Tensor:
        mean, deviation = 0.0, 1.0
        if self.normalize:
            mean = x.mean(-1, keepdim=True)
            deviation = (x.var(-1, keepdim=True) + 1e-5).sqrt()
            x = (x - mean) / deviation
        if self.shortcuts and self.period <= len(x):
            every_phase = self.controls(torch.arange(self.period, device=x.device))
            controls = [table.index_select(0, clock % self.period) for table in every_phase]
        else:
            controls = self.controls(clock)
        prototype, cos, sin, gate, shift = controls
        u, v, skip, value = self.residual(x - prototype).chunk(4, dim=-1)
        v = v - u * ((v * u).sum(-1, keepdim=True) / ((u * u).sum(-1, keepdim=True) + 1e-6))
        z = self.norm(self.mix_phase(cos * u + sin * v) + skip)
        z = z + self.mix_amplitude(gate * value + shift)
        # PyTorch's exact GELU is faster than its tanh form on the CPU.
        hidden = functional.gelu(self.fuse(z)) + self.skip(x)
        return self.head(self.dropout(hidden)) * deviation + mean


class WindowSet(Dataset):
    def __init__(self, values: np.ndarray, lookback: int, horizon: int) -> None:
        self.values, self.lookback, self.horizon = values, lookback, horizon

    def __len__(self) -> int:
        return self.values.shape[1] - self.lookback - self.horizon + 1

    def __getitem__(self, start: int) -> tuple[np.ndarray, np.ndarray, int]:
        window = self.values[:, start : start + self.lookback + self.horizon]
        return window[:, : self.lookback], window[:, self.lookback :], start


def weighted_l1(forecast: Tensor, truth: Tensor) -> Tensor:
    steps = torch.arange(1, truth.shape[-1] + 1, device=truth.device)
    return ((forecast - truth).abs() * steps**-0.5).mean()


def run_steps(losses: Iterable[Tensor], optimizer: torch.optim.Optimizer) -> float:
    for loss in losses:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


def eager_epoch(model: TorchPaloma, windows: WindowSet, batch: int) -> Callable[[], float]:
    """An epoch as research code has it: a DataLoader, and Adam with its defaults."""
    device = model.tables.device
    loader = DataLoader(windows, batch, shuffle=True, drop_last=True)
    optimizer = torch.optim.Adam(model.parameters(), 5e-4)
    return lambda: run_steps(
        (weighted_l1(model(x.to(device), t.to(device)), y.to(device)) for x, y, t in loader),
        optimizer,
    )


def compiled_epoch(
    model: nn.Module, windows: WindowSet, batch: int, steps: int,
    loss: Callable[[Tensor, Tensor], Tensor] = weighted_l1,
) -> Callable[[], float]:  # fmt: skip
    """Windows gathered by index, fused Adam, and a C++ wrapper or, on a GPU, CUDA graphs."""
    device = next(model.parameters()).device
    every = _every_window(windows, device)
    optimizer = torch.optim.Adam(model.parameters(), 5e-4, fused=True)

    launcher = "cpp_wrapper" if device.type == "cpu" else "triton.cudagraphs"

    @torch.compile(dynamic=False, options={launcher: True})
    def loss_of(starts: Tensor) -> Tensor:
        x, y = every[starts].split([windows.lookback, windows.horizon], dim=-1)
        return loss(model(x, starts), y)

    def epoch() -> float:
        order = torch.randperm(len(windows), device=device)[: steps * batch].view(steps, batch)
        return run_steps(map(loss_of, order), optimizer)

    return epoch


def compiled_scoring(model: TorchPaloma, windows: WindowSet, batch: int) -> Callable[[], float]:
    """The MSE over every window, with frozen weights so that constants fold."""
    device = model.tables.device
    every = _every_window(windows, device)
    model.eval()

    @torch.compile(dynamic=False, options={"freezing": True})
    def squared_error(starts: Tensor) -> Tensor:
        x, y = every[starts].split([windows.lookback, windows.horizon], dim=-1)
        return (model(x, starts) - y).square().mean((1, 2)).sum()

    @torch.no_grad()
    def score() -> float:
        batches = torch.arange(len(windows), device=device).split(batch)
        return float(sum(map(squared_error, batches))) / len(windows)

    return score


def _every_window(windows: WindowSet, device: torch.device) -> Tensor:
    values = torch.as_tensor(windows.values, device=device)
    return values.unfold(1, windows.lookback + windows.horizon, 1).transpose(0, 1)
