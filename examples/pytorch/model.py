"""A small language model with random weights, for the two examples beside it."""

import torch
from torch import nn

VOCABULARY = 256


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm(width)
        self.to_heads = nn.Linear(width, 3 * width)
        self.from_heads = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        parts = self.to_heads(self.before_attention(state)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(parts[0], parts[1], parts[2], is_causal=True)
        state = state + self.from_heads(attended.transpose(1, 2).flatten(2))
        return state + self.feed_forward(state)


def build_model(width: int = 256, heads: int = 4, layers: int = 2) -> nn.Module:
    """Takes tokens, and gives the scores of each next token. Every call gives the same weights."""
    torch.manual_seed(0)
    blocks = [Block(width, heads) for _ in range(layers)]
    return nn.Sequential(nn.Embedding(VOCABULARY, width), *blocks, nn.LayerNorm(width), nn.Linear(width, VOCABULARY))
