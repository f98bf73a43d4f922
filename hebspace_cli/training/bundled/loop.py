"""The one training loop."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from tqdm import tqdm

from hebspace_cli.training.runs import uses_bf16

WARM_UP = 0.03  # of the run; the learning rate then falls in a line to 0


def train(
    network: nn.Module,
    loss_of: Callable[..., Tensor],
    batches: Iterable[tuple[float, Sequence[Tensor]]],
    rates: Iterable[tuple[Iterable[nn.Parameter], float]],
    *,
    weight_decay: float,
    title: str,
) -> None:
    """Train on `batches`, each given with the share of the run that it completes."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    bf16 = uses_bf16("auto")
    network.to(device).train()
    groups = [{"params": list(parameters), "peak": rate} for parameters, rate in rates]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    recent = 0.0
    with tqdm(total=1.0, desc=title, bar_format=layout, mininterval=2, smoothing=0) as progress:
        for step, (done, batch) in enumerate(batches, 1):
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min(done / WARM_UP, 1 - done)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                loss = loss_of(*(tensor.to(device) for tensor in batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            recent += (loss.item() - recent) / min(step, 500)
            progress.set_postfix_str(f"loss {recent:.4f}", refresh=False)
            progress.update(min(done, 0.9999) - progress.n)
    network.cpu().eval()
