import re
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mutan.fusion import BilinearFusion, ConcatFusion, McbFusion, MlbFusion, MutanFusion, TuckerFusion
from tests.support.paths import ROOT

sizes = st.integers(1, 6)
BILINEAR_FUSIONS = {
    "full": lambda dims, core, rank: BilinearFusion(*dims),
    "tucker": lambda dims, core, rank: TuckerFusion(*dims, core, nn.Identity),
    "mutan": lambda dims, core, rank: MutanFusion(*dims, core, rank, nn.Identity),
    "mlb": lambda dims, core, rank: MlbFusion(*dims, core[0], nn.Identity),
    "mcb": lambda dims, core, rank: McbFusion(*dims, core[0] + 1),
}
ALL_FUSIONS = BILINEAR_FUSIONS | {"concat": lambda dims, core, rank: ConcatFusion(*dims)}


def append_one(x):
    return nn.functional.pad(x, (0, 1), value=1)


@pytest.mark.parametrize("name", BILINEAR_FUSIONS)
@given(dims=st.tuples(sizes, sizes, sizes), core=st.tuples(sizes, sizes, sizes), rank=sizes, seed=st.integers(0, 99))
def test_forward_equals_the_explicit_tensor(name, dims, core, rank, seed):
    torch.manual_seed(seed)
    fusion = BILINEAR_FUSIONS[name](dims, core, rank).double()
    q, v = torch.randn(4, dims[0]).double(), torch.randn(4, dims[1]).double()
    expected = torch.einsum("abc,na,nb->nc", fusion.factors().tensor(), append_one(q), append_one(v)) + fusion.bias
    torch.testing.assert_close(fusion(q, v), expected)


def test_with_tanh_mutan_is_bilinear_in_the_projections():
    torch.manual_seed(0)
    fusion, q, v = MutanFusion(7, 6, 5, (4, 3, 2), 3), torch.randn(7), torch.randn(6)
    z = torch.einsum("ijk,i,j->k", fusion.core(), append_one(fusion.Wq(q).tanh()), append_one(fusion.Wv(v).tanh()))
    torch.testing.assert_close(fusion(q, v), fusion.Wo(z))


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_each_core_slice_has_rank_r(rank):
    torch.manual_seed(0)
    slices = MutanFusion(4, 4, 4, (9, 8, 7), rank).double().core().permute(2, 0, 1)
    assert torch.linalg.matrix_rank(slices).tolist() == [rank] * 7


@pytest.mark.parametrize("name", ALL_FUSIONS)
def test_terms_sum_to_the_output_broadcast_and_carry_gradients(name):
    torch.manual_seed(0)
    fusion, q, v = (
        ALL_FUSIONS[name]((5, 4, 3), (4, 3, 2), 6),
        torch.randn(2, 1, 5, requires_grad=True),
        torch.randn(2, 7, 4),
    )
    terms = fusion.terms(q, v)
    assert terms.shape == (2, 7, 6 if name == "mutan" else 1, 3)
    torch.testing.assert_close(terms.sum(-2) + fusion.bias, fusion(q, v))
    torch.testing.assert_close(fusion(q, v)[1, 3], fusion(q[1, 0], v[1, 3]))
    assert torch.autograd.grad(terms[..., 0, :].sum(), q)[0].abs().sum() > 0


@pytest.mark.parametrize(
    ("fusion_class", "millions"), [(MutanFusion, 4.9), (MlbFusion, 7.7), (McbFusion, 32), (ConcatFusion, 8.9)]
)
def test_parameter_counts_match_the_paper(fusion_class, millions):
    with torch.device("meta"):
        assert round(sum(p.numel() for p in fusion_class(2400, 2048, 2000).parameters()) / 1e6, 1) == millions


def test_a_full_tensor_that_exceeds_max_parameters_is_rejected():
    with pytest.raises(ValueError, match="9,830,400,000 parameters"):
        BilinearFusion(2400, 2048, 2000)


def test_the_documented_example_learns_and_needs_only_torch():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/fusions.md").read_text(), re.S)[1]
    check = "\nassert loss < 0.1, loss\nimport sys\nassert not {'timm', 'gradio', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", example + check], cwd=ROOT, check=True)
