"""The network in torch: any Hugging Face encoder under a sentence head and a scope head."""

import torch
from torch import Tensor, nn


class Network(nn.Module):
    def __init__(self, encoder: nn.Module, width: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(width, 3)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A logit for each sentence, and one for each token being inside the scope."""
        states = self.encoder(input_ids=ids, attention_mask=mask)[0]
        salience, evidence, scope = self.head(states).float().unbind(-1)
        if mask is not None:
            salience = salience.masked_fill(mask == 0, -torch.inf)
        # Attention, not a mean: a short wish must count in full inside a long sentence.
        return (salience.softmax(-1) * evidence).sum(-1), scope
