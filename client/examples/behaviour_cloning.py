"""Behaviour cloning that survives being killed: run it again, and it goes on with the same batches.

    robocached demo --output demo
    python behaviour_cloning.py demo/spec.yaml --device cuda:0
    torchrun --standalone --nproc-per-node 2 behaviour_cloning.py demo/spec.yaml

The spec needs two outputs: `state`, and `action` with steps.
"""

import argparse
import os
from pathlib import Path

import torch

import robocached


def main() -> None:
    own_gpu = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    parser = argparse.ArgumentParser(description="Behaviour cloning from a robocached spec.")
    parser.add_argument("spec")
    parser.add_argument("--device", default=own_gpu if torch.cuda.is_available() else "cpu")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    parser.add_argument("--save-every", type=int, default=25, metavar="STEPS")
    args = parser.parse_args()

    loader = robocached.Loader(args.spec, batch_size=64, device=args.device)
    stats = loader.stats()  # the robot's Normalizer needs them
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

    model: torch.nn.Module = policy
    if loader.world > 1:
        if args.device != "cpu":
            torch.cuda.set_device(args.device)
        torch.distributed.init_process_group("gloo" if args.device == "cpu" else "nccl")
        model = torch.nn.parallel.DistributedDataParallel(policy)

    for epoch in range(loader.state_dict()["epoch"], args.epochs):
        for batch in loader:
            predicted = model(batch["state"].flatten(1)).view_as(batch["action"])
            loss = (predicted - batch["action"])[~batch["action_is_pad"]].square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            step += 1
            if loader.rank > 0:  # its weights and its loader's state are the same as rank 0's
                continue
            first = f"{batch['episode_index'][0]}:{batch['frame_index'][0]}"
            print(f"epoch {epoch} step {step} from {first} loss {loss.item():.6f}", flush=True)
            if step % args.save_every == 0:
                saved = {
                    "policy": policy.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "loader": loader.state_dict(),
                    "stats": stats,
                    "step": step,
                }
                # Renaming is atomic, so a kill never leaves half a checkpoint.
                torch.save(saved, args.checkpoint.with_suffix(".partial"))
                args.checkpoint.with_suffix(".partial").replace(args.checkpoint)

    if loader.world > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
