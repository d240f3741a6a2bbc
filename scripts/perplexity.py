"""A language model's perplexity after `compress`, beside plain and whitened SVD at the same number of stored weights.

    python scripts/perplexity.py openai-community/gpt2 wiki.test.raw wiki.valid.raw --keep 0.9 0.8 0.7 0.5

Each text is a file with a row a line. Rows are joined with two newlines, and cut into windows that do not overlap.
"""

import argparse
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from dnn_predict import compress, report
from dnn_predict.method.adapters import weight_of
from dnn_predict.method.compressing import nearest_of_rank
from dnn_predict.method.replace import copy_of
from dnn_predict.method.selection import find_groups
from dnn_predict.method.sensitivity import Sensitivity, measure


def windows(tokenizer: Any, path: Path, length: int) -> Tensor:
    rows = path.read_text(encoding="utf-8").splitlines(keepends=True)
    text = "\n\n".join(row if row.strip() else "" for row in rows)
    return tokenizer(text, return_tensors="pt", verbose=False).input_ids[0].unfold(0, length, length)


@torch.no_grad()
def perplexity(model: Any, text: Tensor) -> float:
    return math.exp(sum(float(model(row[None], labels=row[None], use_cache=False).loss) for row in text) / len(text))


def truncated(original: Any, keep: float, sample: Sequence[Tensor]) -> Any:
    """Each weight at the rank that two whole factors can afford, whitened if there is a sample."""
    model = copy_of(original)
    layers = {group.first: Sensitivity() for group in find_groups(model) if not group.obstacle}
    for batch in sample:
        measure(model, batch, layers, hold_out=False)
    with torch.no_grad():
        for layer, sensitivity in layers.items():
            weight, moments = weight_of(layer), sensitivity.inputs.estimates()
            inputs = moments and moments[1] + moments[0].outer(moments[0])
            rank = int(keep * weight.numel() / sum(weight.shape))
            weight.copy_(torch.mm(*nearest_of_rank(weight.double(), rank, inputs, None)))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a name on the model hub, or a folder")
    parser.add_argument("test", type=Path, help="the text to score")
    parser.add_argument("calibration", type=Path, help="another text")
    parser.add_argument("--keep", type=float, nargs="+", default=[0.8])
    parser.add_argument("--length", type=int, default=1024, help="tokens in a window")
    parser.add_argument("--sample", type=int, default=32, help="windows to calibrate on")
    parser.add_argument("--windows", type=int, help="score only the first so many")
    parser.add_argument("--no-controls", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    original: Any = AutoModelForCausalLM.from_pretrained(options.model)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    test = windows(tokenizer, options.test, options.length)[: options.windows]
    others = windows(tokenizer, options.calibration, options.length)
    sample = list(others[torch.randperm(len(others))[: options.sample], None])
    print(f"{options.model}: {test.numel():,} tokens scored, and {len(sample) * options.length:,} to calibrate")
    print("| method | keep | perplexity | seconds to compress | MB |\n|---|---|---|---|---|")
    print(f"| the original | 1 | {perplexity(original, test):.2f} | | |", flush=True)
    for keep in options.keep:
        started = time.perf_counter()
        model = compress(original, keep, sample, verbose=False)
        seconds, sizes = time.perf_counter() - started, report(model)
        size = f"{sizes.bytes_after / 1e6:.0f} of {sizes.bytes_before / 1e6:.0f}"
        print(f"| compress | {keep} | {perplexity(model, test):.2f} | {seconds:.0f} | {size} |", flush=True)
        for name, batches in {} if options.no_controls else {"whitened SVD": sample, "plain SVD": []}.items():
            print(f"| {name} | {keep} | {perplexity(truncated(original, keep, batches), test):.2f} | | |", flush=True)


if __name__ == "__main__":
    main()
