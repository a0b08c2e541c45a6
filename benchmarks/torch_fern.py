"""Fern's fixed recipe for Lorenz63 in PyTorch, as the yardstick for speed."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH, REFLECTIONS = 24, 8


class Coupling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.affine = nn.Linear(width, width), nn.Linear(width, 2 * width)

    def forward(self, moved: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.affine(functional.gelu(self.hidden(condition))).chunk(2, dim=-1)
        return (1 + scale.tanh()) * moved + 10 * (shift / 10).tanh()


class TorchFern(nn.Module):
    def __init__(self, channels: int, projection: Tensor, horizon: int, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("projection", projection)
        waves = torch.outer(torch.arange(PATCH) + 0.5, torch.arange(PATCH)) * math.pi / PATCH
        self.register_buffer("cosines", functional.normalize(waves.cos(), dim=0))
        self.register_buffer("pairs", torch.eye(PATCH)[torch.arange(REFLECTIONS) // 2])
        self.lift = nn.Linear(projection.shape[1], width)
        self.channels = nn.Parameter(0.5 * torch.randn(channels, width))
        self.couplings = nn.ModuleList(Coupling(width) for _ in range(9))
        self.translation, self.doubt = nn.Linear(width, horizon), nn.Linear(width, width)
        self.scales = nn.Linear(width, horizon)
        self.reflections = nn.Linear(width, horizon * REFLECTIONS)
        self.koopman = nn.Parameter(torch.tensor([1.0, 0.0]).repeat(PATCH // 2, 1))

    def forward(self, x: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        x = self.lift(x @ self.projection) + self.channels
        z = torch.zeros_like(x)
        for number, coupling in enumerate(self.couplings):
            x, z = (coupling(x, z), z) if number % 2 else (x, coupling(z, x))
        return self.translation(z), functional.gelu(self.doubt(z.detach()))

    def loss(self, forecast: tuple[Tensor, Tensor], truth: Tensor) -> Tensor:
        centre, latent = forecast
        error = (truth - centre).unflatten(-1, (-1, PATCH))
        point_loss = (error.square().mean(-1) + 1e-12).sqrt().mean()

        directions = self.reflections(latent).unflatten(-1, (-1, REFLECTIONS, PATCH)) + self.pairs
        rotated = error.detach() @ self.cosines
        for unit in functional.normalize(directions, dim=-1).unbind(-2):
            rotated = rotated - 2 * unit * (rotated * unit).sum(-1, keepdim=True)
        gains = self.koopman.square().sum(-1)
        cos, sin = self.koopman.T / gains.sqrt()
        first, second = rotated.unflatten(-1, (-1, 2)).unbind(-1)
        turned = torch.stack([cos * first + sin * second, cos * second - sin * first], -1)
        scales = functional.softplus(4 * self.scales(latent) - 2).view_as(turned)
        eigenvalues = gains[:, None] * scales + 1e-4
        return point_loss + ((turned / eigenvalues).square() / 2 + eigenvalues.log()).mean()
