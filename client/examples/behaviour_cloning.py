"""Behaviour cloning that survives being killed: run it again, and it goes on with the same batches.

    robocached demo --output demo
    python behaviour_cloning.py demo/spec.yaml --device cuda:0

The spec needs two outputs: `state`, and `action` with steps.
"""

import argparse
from pathlib import Path

import torch

import robocached


def main() -> None:
    parser = argparse.ArgumentParser(description="Behaviour cloning from a robocached spec.")
    parser.add_argument("spec")
    parser.add_argument("--device", default="cuda:0" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    parser.add_argument("--save-every", type=int, default=25, metavar="STEPS")
    args = parser.parse_args()

    loader = robocached.Loader(args.spec, batch_size=64, device=args.device)
    example = loader.get([])
    torch.manual_seed(0)
    policy = torch.nn.Sequential(
        torch.nn.Linear(example["state"].shape[1:].numel(), 256),
        torch.nn.ReLU(),
        torch.nn.Linear(256, example["action"].shape[1:].numel()),
    ).to(args.device)
    optimizer = torch.optim.Adam(policy.parameters(), lr=2e-3)

    step = 0
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint, map_location=args.device)
        policy.load_state_dict(saved["policy"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loader"])
        step = saved["step"]

    for epoch in range(loader.state_dict()["epoch"], args.epochs):
        for batch in loader:
            predicted = policy(batch["state"].flatten(1)).view_as(batch["action"])
            loss = (predicted - batch["action"])[~batch["action_is_pad"]].square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            step += 1
            first = f"{batch['episode_index'][0]}:{batch['frame_index'][0]}"
            print(f"epoch {epoch} step {step} from {first} loss {loss.item():.6f}", flush=True)
            if step % args.save_every == 0:
                saved = {
                    "policy": policy.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "loader": loader.state_dict(),
                    "step": step,
                }
                # Renaming is atomic, so a kill never leaves half a checkpoint.
                torch.save(saved, args.checkpoint.with_suffix(".partial"))
                args.checkpoint.with_suffix(".partial").replace(args.checkpoint)


if __name__ == "__main__":
    main()
