"""Train the nucleus network and export it as ONNX. Requires `torch` and `onnx` in addition to wellscope."""

import argparse
import time

import cv2
import numpy as np
import torch
from augmentation import CROP_SIZE_PX
from evaluation import evaluate_model
from examples import load_training_fields, sample_example
from nucleus_datasets import DATASETS, load_split
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss
from unet import UNet

_BATCH_SIZE = 8
_MAX_LEARNING_RATE = 4e-3
_WARMUP_FRACTION = 0.08
_WEIGHT_DECAY = 0.03
_MAX_GRADIENT_NORM = 1.0
_LOG_INTERVAL_STEPS = 200

# Loss weights, relative to the cross-entropy of the foreground.
_DISTANCE_MSE_WEIGHT = 8
_DISTANCE_CROSS_ENTROPY_WEIGHT = 0.3
_SCALE_WEIGHT = 0.6
_INVERSE_SCALE_RANGE = (0.4, 2.5)
"""The limits of the additional weight of a foreground pixel."""
_FOREGROUND_REWEIGHTING = 0.25
"""The fraction of that additional weight that applies to the foreground loss."""


def compute_loss(outputs, foreground, distance, log_scale):
    """Return the scalar loss of the (N, 3, Y, X) network `outputs` against the three (N, Y, X) targets."""
    foreground_logit, distance_logit, predicted_log_scale = outputs.unbind(1)
    # F1 counts small and large nuclei equally, so the pixels of small ones have more weight.
    pixel_weights = 1 + foreground * torch.exp(-log_scale).clamp(*_INVERSE_SCALE_RANGE)
    foreground_weights = 1 + _FOREGROUND_REWEIGHTING * (pixel_weights - 1)
    foreground_loss = binary_cross_entropy_with_logits(foreground_logit, foreground, weight=foreground_weights)
    distance_mse = ((distance_logit.sigmoid() - distance).square() * pixel_weights).mean()
    scale_loss = (smooth_l1_loss(predicted_log_scale, log_scale, beta=0.1, reduction="none") * distance).mean()
    return (
        foreground_loss
        + _DISTANCE_MSE_WEIGHT * distance_mse
        + _DISTANCE_CROSS_ENTROPY_WEIGHT * binary_cross_entropy_with_logits(distance_logit, distance)
        + _SCALE_WEIGHT * scale_loss
    )


def train_network(fields_by_source, step_count, rng):
    """Return a `UNet` in evaluation mode, trained on `step_count` batches sampled from `fields_by_source`."""
    network = UNet().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _MAX_LEARNING_RATE, total_steps=step_count, pct_start=_WARMUP_FRACTION
    )
    start_time = time.monotonic()
    losses = []
    for step in range(1, step_count + 1):
        batch = torch.from_numpy(np.stack([sample_example(fields_by_source, rng) for _ in range(_BATCH_SIZE)]))
        images = batch[:, :1].contiguous(memory_format=torch.channels_last)
        loss = compute_loss(network(images), *batch[:, 1:].unbind(1))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
        if step % _LOG_INTERVAL_STEPS == 0:
            mean_loss = np.mean(losses[-_LOG_INTERVAL_STEPS:])
            print(f"step {step}  loss {mean_loss:.4f}  {time.monotonic() - start_time:.0f} s", flush=True)
    return network.eval()


def export_network(network, output_path):
    """Write `network` to `output_path` as an ONNX model with a variable height and width."""
    dynamic_axes = {2: "height", 3: "width"}
    torch.onnx.export(
        network.to(memory_format=torch.contiguous_format),
        (torch.zeros(1, 1, CROP_SIZE_PX, CROP_SIZE_PX),),
        output_path,
        input_names=["image"],
        output_names=["maps"],
        dynamic_axes={"image": dynamic_axes, "maps": dynamic_axes},
        opset_version=17,
        dynamo=False,
    )


def main():
    """Train, export and optionally evaluate a model, as the command line specifies."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", help="the directory that contains the nuclei-* datasets")
    parser.add_argument("output", help="the ONNX file to write")
    parser.add_argument("--without", choices=DATASETS, help="hold out one dataset, and print the F1 on it")
    parser.add_argument("--steps", type=int, default=40_000, help="the number of optimizer steps")
    parser.add_argument("--simulated", type=int, default=1500, help="the number of simulated fields")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    rng = np.random.default_rng(arguments.seed)
    datasets = [dataset for dataset in DATASETS if dataset != arguments.without]
    fields_by_source = load_training_fields(arguments.images, datasets, arguments.simulated, rng)
    export_network(train_network(fields_by_source, arguments.steps, rng), arguments.output)
    if arguments.without:
        f1 = evaluate_model(arguments.output, load_split(arguments.images, arguments.without, "all"))
        print(f"F1 on all of {arguments.without}: {f1:.3f}")


if __name__ == "__main__":
    main()
