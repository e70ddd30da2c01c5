"""Trains a small model while Twofold samples its launches, and saves no checkpoint after a fault.

    twofold watch -- python train.py
    twofold watch --fault unit=17 -- python train.py     # rehearses a bad SM

It fails unless the model has learnt its task and samples were compared.
"""

import argparse
import sys

import torch
import twofold
from model import VOCABULARY, build_model

STEPS_PER_CHECKPOINT = 100


def counting_batch(device: str) -> torch.Tensor:
    """Rows that count up from a random start, so each token tells the next."""
    starts = torch.randint(VOCABULARY, (32, 1), device=device)
    return (starts + torch.arange(129, device=device)) % VOCABULARY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--checkpoint", help="the file to save the weights in")
    arguments = parser.parse_args()

    model = build_model().to(arguments.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    twofold.on_fault(lambda fault: print(f"alarm in step {fault.step}: SMs {list(fault.bad_units)}", flush=True))

    for step in range(1, arguments.steps + 1):
        twofold.set_step(step)
        tokens = counting_batch(arguments.device)
        loss = torch.nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % STEPS_PER_CHECKPOINT == 0:
            try:
                twofold.raise_on_fault()
            except twofold.Mismatch:
                sys.exit(f"no checkpoint at step {step}: resume from an earlier one, on another GPU")
            if arguments.checkpoint:
                torch.save(model.state_dict(), arguments.checkpoint)

    tokens = counting_batch(arguments.device)
    accuracy = (model(tokens[:, :-1]).argmax(-1) == tokens[:, 1:]).float().mean().item()
    status = twofold.status()
    print(f"accuracy {accuracy:.0%} after {arguments.steps} steps; {status}")
    if accuracy < 0.99:
        sys.exit("the model has not learnt to count")
    if status.samples + status.protected_launches == 0:
        sys.exit("no launch was compared")


if __name__ == "__main__":
    main()
