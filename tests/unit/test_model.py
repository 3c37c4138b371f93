import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from mutan.model.config import FUSION_NAMES
from mutan.model.network import GATE_GAIN
from mutan.training.initialization import add_optional_layers
from mutan.training.losses import (
    compute_contrasts,
    compute_match_shares,
    compute_rank_loss,
    compute_specialization_loss,
)
from tests.support.models import WORD_IDS, compute_scores, create_random_features, create_small_model

FEATURES = create_random_features()


def run_model(model, word_ids=WORD_IDS):
    return model(model.encode_image(FEATURES), word_ids)


@pytest.mark.parametrize("fusion", FUSION_NAMES)
@pytest.mark.parametrize("match_ranks", [True, False])
def test_terms_and_bias_sum_to_the_centered_scores(fusion, match_ranks):
    model = create_small_model(fusion=fusion, match_ranks=match_ranks)
    output, (readout, bias) = run_model(model), model.compute_readout()
    terms, scores = output.stack_ranks() @ readout, model.compute_scores(output)
    assert terms.shape == (1, 2, model.rank, 5)
    assert_close(terms.sum(2) + bias, scores - scores.mean(-1, keepdim=True))


def test_learned_and_match_ranks_are_one_tucker_core_of_rank_r():
    model = create_small_model()
    question, fusion = model.question_encoder(WORD_IDS), model.fusion
    v, aligned, _ = model.attention(model.encode_image(FEATURES), question)
    q, v, aligned, answer_query = question.q[0, 0], v[0, 0], aligned[0, 0], question.answer_query[0, 0]
    gates, one = GATE_GAIN * model.match_gates(q), torch.ones(1)
    q_tilde = torch.cat([fusion.q_tilde(q), one, gates[:3], gates[3] * answer_query])  # 8 + 1 + 3 + 4
    v_tilde = torch.cat([fusion.v_tilde(v), one, aligned.flatten()])  # 8 + 1 + 12
    core = torch.zeros(16, 21, 6 + 4)
    core[:9, :9, :6] = fusion.core()
    for k in range(4):
        core[12 + k, 8, 6 + k] = 1
        for j in range(3):
            core[9 + j, 9 + 4 * j + k, 6 + k] = 1
    direct, shared = fusion.Wo.weight.split([5, 4])
    Wo = torch.cat([direct + model.answer_vectors @ shared, model.answer_vectors], 1)
    bias = fusion.bias[:5] + model.answer_vectors @ fusion.bias[5:]

    expected = Wo @ torch.einsum("ijk,i,j->k", core, q_tilde, v_tilde) + bias
    assert_close(compute_scores(model, FEATURES)[0, 0], expected)
    assert torch.linalg.matrix_rank(core.permute(2, 0, 1)).max() <= model.rank == 7


def test_attention_is_the_mutan_fusion_of_the_question_with_each_region():
    model = create_small_model(glance=0)
    q, regions = model.question_encoder(WORD_IDS).q, model.encode_image(FEATURES).regions
    expected = model.attention.fusion.terms(q[:, :, None], regions[:, None])
    assert_close(run_model(model).attention_logits[:, :, :, :4], expected.permute(0, 1, 4, 3, 2))


def test_the_position_rank_is_a_row_term_plus_a_column_term():
    logits = run_model(create_small_model()).attention_logits[0, 0, 0, -1].view(3, 3)
    steps = torch.tensor([-1.0, 0, 1])
    assert logits.abs().min() == 0 < logits.abs().max()
    assert_close(logits, logits[2, 1] * steps[:, None] + logits[1, 2] * steps)


def test_padding_changes_nothing():
    model = create_small_model()
    assert_close(run_model(model).learned_z[:, 1:], run_model(model, WORD_IDS[:, 1:, :2]).learned_z)


def test_the_two_grus_equal_a_bidirectional_gru_on_packed_sequences():
    encoder, reference = create_small_model().question_encoder, nn.GRU(4, 4, batch_first=True, bidirectional=True)
    backward = {f"{name}_reverse": tensor for name, tensor in encoder.backward_gru.state_dict().items()}
    reference.load_state_dict(encoder.forward_gru.state_dict() | backward)
    embedded, lengths = torch.randn(3, 5, 4), torch.tensor([5, 3, 1])
    expected, _ = pad_packed_sequence(reference(pack_padded_sequence(embedded, lengths, True))[0], True)
    is_word = torch.arange(5) < lengths[:, None]
    assert_close(encoder._run_grus(embedded, is_word)[is_word], expected[is_word])


@pytest.mark.parametrize("fusion", FUSION_NAMES)
def test_adding_the_optional_layers_changes_no_score(fusion):
    model = create_small_model(fusion=fusion, context=0, film=0, glance=0, position=False)
    extended = add_optional_layers(model)
    assert extended.config.glance and extended.config.position == (fusion != "mcb")
    assert_close(compute_scores(extended, FEATURES), compute_scores(model, FEATURES), rtol=0, atol=1e-4)


def test_the_rank_loss_uses_the_bars_that_the_page_shows():
    model = create_small_model()
    output = run_model(model)
    scores, terms = model.compute_scores(output), output.stack_ranks() @ model.compute_readout()[0]
    first, second = scores[0, 1].topk(2).indices
    assert_close(compute_contrasts(model, output, scores)[1], terms[0, 1, :3, first] - terms[0, 1, :3, second])


def test_the_specialization_loss_is_lowest_when_each_question_has_its_own_rank():
    specialized, uniform, collapsed = torch.eye(3), torch.ones(3, 3) / 3, torch.eye(3)[[0, 0, 0]]
    assert compute_specialization_loss(specialized) < min(map(compute_specialization_loss, (uniform, collapsed))) - 1


def test_the_rank_loss_opens_a_match_gate_that_is_zero():
    model = create_small_model()
    with torch.no_grad():
        model.match_gates.weight[0], model.match_gates.bias[0] = 0, 0

    def compute_shares_and_loss():
        output = run_model(model)
        scores, terms = model.compute_scores(output)[0], (output.stack_ranks() @ model.compute_readout()[0])[0]
        expected = terms[range(2), 3:, scores.argmax(-1)].sum(0) / (scores.amax(-1) - scores.mean(-1)).sum()
        assert_close(compute_match_shares(model, output, scores[None]), expected)
        return expected, compute_rank_loss(model, output, scores[None])

    shares, loss = compute_shares_and_loss()
    loss.backward(inputs=[model.match_gates.bias])
    torch.optim.SGD([model.match_gates.bias], lr=1e-3).step()
    assert compute_shares_and_loss()[0][0] > shares[0] == 0
