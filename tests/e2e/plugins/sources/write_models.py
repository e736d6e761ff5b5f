"""Writes two TorchScript models into the working directory. Debian's own Python runs this."""

import importlib
from typing import Any

torch: Any = importlib.import_module("torch")

linear = torch.nn.Linear(3, 2)
linear.weight.data = torch.tensor([[1.0, 2.0, 3.0], [-1.0, 0.5, 0.25]])
linear.bias.data = torch.tensor([0.5, -2.0])
for name, model in [("linear", linear), ("softmax", torch.nn.Softmax(dim=1))]:
    torch.jit.trace(model, torch.zeros(1, 3)).save(f"{name}.pt")
