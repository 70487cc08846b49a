"""The shapes that ops.attention takes for is_pad."""

import pytest
import torch

from robocached import ops


@pytest.mark.parametrize("shape", [(1, 5), (1, 2, 5), (3, 1, 5)])
def test_an_axis_of_one_broadcasts(shape, backend):
    generator, device = torch.Generator().manual_seed(0), "cpu" if backend == "cpu" else "cuda"
    q, k, v = torch.randn(3, 3, 2, 5, 8, generator=generator)
    is_pad = torch.rand(shape, generator=generator) < 0.5
    is_pad[..., 0], is_pad[..., 1] = False, True
    keep = ~is_pad.reshape(shape[0], -1, 1, 5)
    wanted = torch.nn.functional.scaled_dot_product_attention(q, k, v, keep)
    got = ops.attention(*(x.to(device) for x in (q, k, v, is_pad)))
    torch.testing.assert_close(got.cpu(), wanted, atol=1e-4, rtol=1e-4)
