import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import loky
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import mutan
from mutan.device import limit_thread_count, use_single_thread
from mutan.runtime.cuda_graphs import force_ieee_fp32, pad_to_bucket
from mutan.runtime.fp16_linear import pack_linear_layers


@given(st.integers(1, 64), st.integers(1, 130))
def test_padding_preserves_the_word_ids_and_selects_the_smallest_bucket(row_count, length):
    word_ids = torch.arange(1, row_count * length + 1).view(row_count, length)
    padded = torch.tensor(pad_to_bucket(word_ids.tolist(), pad_index=0))
    for padded_size, size in zip(padded.shape, word_ids.shape, strict=True):
        assert padded_size.bit_count() == 1 and size <= padded_size < 2 * size
    assert torch.equal(padded[:row_count, :length], word_ids)
    assert not padded[:, length:].any()
    assert padded[:, 0].all()  # a row of only padding would give NaN


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_ieee_precision_is_restored_after_an_exception():
    rnn = torch.backends.cudnn.rnn
    assert rnn.fp32_precision == "tf32"
    with pytest.raises(RuntimeError, match=r"^ieee$"), force_ieee_fp32(torch.device("cuda")):
        raise RuntimeError(rnn.fp32_precision)
    assert rnn.fp32_precision == "tf32"


def test_packing_fp16_weights_preserves_outputs_and_the_state_dict():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 32), nn.Sequential(nn.Linear(32, 8))).half().float().requires_grad_(False)
    inputs, state_dict = torch.randn(2, 3, 64), model.state_dict()
    expected = model(inputs)
    pack_linear_layers(model)
    assert model(inputs).numpy() == pytest.approx(expected.numpy(), abs=1e-6)
    torch.testing.assert_close(model.state_dict(), state_dict, rtol=0, atol=0)


def test_layers_are_not_packed_on_arm(monkeypatch):
    """torch for ARM reports the engine "x86", and its kernel raises SIGILL on a Neoverse N1."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"architecture": "arm64", "neon": True, "fhm": False})
    model = nn.Sequential(nn.Linear(64, 32))
    pack_linear_layers(model)
    assert type(model[0]) is nn.Linear


@pytest.mark.parametrize(("quota", "variable", "expected"), [(2, "", [2]), (64, "", []), (2, "8", [])])
def test_thread_count_is_limited_to_the_cpu_quota_unless_set(quota, variable, expected, monkeypatch):
    counts = []
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(loky, "cpu_count", lambda: quota)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    limit_thread_count()
    assert counts == expected


def test_garbage_of_a_pause_is_collected_afterwards():
    with pytest.raises(RuntimeError, match=r"^False$"), mutan.pause_garbage_collection():
        module = nn.Identity()
        vars(module)["cycle"], reference = module, weakref.ref(module)
        del module
        raise RuntimeError(gc.isenabled())
    assert gc.isenabled() and reference() is not None
    gc.collect()
    assert reference() is None


def test_single_thread_applies_to_the_caller_only_and_ends_after_an_exception(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(torch.get_num_threads).result() == 3
        with pytest.raises(RuntimeError, match=r"^\(1, 3\)$"), use_single_thread():
            raise RuntimeError((torch.get_num_threads(), executor.submit(torch.get_num_threads).result()))
    assert torch.get_num_threads() == 3
