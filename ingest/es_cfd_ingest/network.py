"""The network in torch: any Hugging Face encoder under a sentence head and a scope head."""

import torch
from torch import Tensor, nn

Answer = tuple[Tensor, Tensor]
"""A logit for each sentence, and one for each token being inside the scope."""


class Network(nn.Module):
    """With `early_exit`, a second pair of heads answers after that many layers."""

    def __init__(self, encoder: nn.Module, width: int, early_exit: int | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        self.early_exit = early_exit
        self.head = nn.Linear(width, 3)
        if early_exit:
            self.early_head = nn.Linear(width, 3)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, ...]:
        """The answer; then, if there is one, the early answer and the states that gave it."""
        encoded = self.encoder(
            input_ids=ids, attention_mask=mask, output_hidden_states=bool(self.early_exit)
        )
        answer = _answer(self.head(encoded[0]), mask)
        if not self.early_exit:
            return answer
        states = encoded.hidden_states[self.early_exit]
        return *answer, *_answer(self.early_head(states), mask), states


def _answer(scores: Tensor, mask: Tensor | None) -> Answer:
    salience, evidence, scope = scores.float().unbind(-1)
    if mask is not None:
        salience = salience.masked_fill(mask == 0, -torch.inf)
    # Attention, not a mean: a short wish must count in full inside a long sentence.
    return (salience.softmax(-1) * evidence).sum(-1), scope
