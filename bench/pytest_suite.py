"""pytest_suite.py: 500 small tests of PyTorch and of plain Python. Under culeak its plugin checks each."""

import json
import os
import sys

import pytest
import torch  # type: ignore[import-not-found,unused-ignore]


@pytest.mark.parametrize("rows", range(64, 364))
def test_training(rows: int) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(10):
        optimizer.zero_grad()
        loss = model(torch.randn(rows, 256)).square().mean()
        loss.backward()
        optimizer.step()
    assert loss.isfinite()


@pytest.mark.parametrize("count", range(3000, 3200))
def test_data(count: int) -> None:
    rows = [{"number": number, "text": str(number)} for number in range(count)]
    assert json.loads(json.dumps(rows)) == rows


if __name__ == "__main__":
    torch.set_num_threads(1)
    is_checked = "CULEAK_LEDGERS" in os.environ and "CULEAK_SAMPLE" not in os.environ
    sys.exit(pytest.main([__file__, "-q", "-p", "no:cacheprovider", *(["-p", "culeak"] * is_checked)]))
