"""MUTAN and the fusions it generalises (Ben-Younes, Cadene, Cord and Thome, ICCV 2017), in the paper's symbols.

A bilinear fusion is y = (T ×1 q) ×2 v. Tucker's decomposition writes T = ((Tc ×1 Wq) ×2 Wv) ×3 Wo, so that

    q~ = q Wq        v~ = v Wv        z = (Tc ×1 q~) ×2 v~        y = z Wo

and the fusions differ only in what they assume about the core Tc and the factors. This module needs only torch.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

# Builds the layer that q~ or v~ passes through, given its width. nn.Identity makes a fusion purely bilinear.
Activation = Callable[[int], nn.Module]


def create_tanh(width: int) -> nn.Module:
    return nn.Tanh()


class Factors(NamedTuple):
    """A Tucker decomposition. Biases are folded in by appending a constant 1 to q, v, q~ and v~."""

    Tc: Tensor  # (t_q + 1, t_v + 1, t_o)
    Wq: Tensor  # (q_dim + 1, t_q + 1)
    Wv: Tensor  # (v_dim + 1, t_v + 1)
    Wo: Tensor  # (t_o, out_dim)

    def tensor(self) -> Tensor:
        """T, of shape (q_dim + 1, v_dim + 1, out_dim). Without activations, y = (T ×1 [q, 1]) ×2 [v, 1] + bias."""
        return torch.einsum("ijk,ai,bj,kc->abc", *self)


class Fusion(nn.Module):
    """y = fusion(q, v). Leading axes broadcast, so one q is fused with many region vectors."""

    rank = 1

    def __init__(self, z_dim: int, out_dim: int) -> None:
        super().__init__()
        self.Wo = nn.Linear(z_dim, out_dim)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        """z_r for every rank: (..., rank, z_dim). A fusion without ranks has one."""
        raise NotImplementedError

    def forward(self, q: Tensor, v: Tensor) -> Tensor:
        return self.Wo(self.z(q, v).sum(-2))  # y = (Σ_r z_r) Wo

    def terms(self, q: Tensor, v: Tensor) -> Tensor:
        """z_r Wo for every rank: (..., rank, out_dim). Their sum plus `bias` is y."""
        return self.z(q, v) @ self.Wo.weight.T

    @property
    def bias(self) -> Tensor:
        return self.Wo.bias


class ConcatFusion(Fusion):
    """z = [q, v]: the baseline in which q and v have no multiplicative interaction."""

    def __init__(self, q_dim: int, v_dim: int, out_dim: int) -> None:
        super().__init__(q_dim + v_dim, out_dim)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        leading = torch.broadcast_shapes(q.shape[:-1], v.shape[:-1])
        return torch.cat([q.expand(*leading, -1), v.expand(*leading, -1)], -1).unsqueeze(-2)


class BilinearFusion(Fusion):
    """z = q ⊗ v, so Wo is the whole tensor T. Only small sizes fit in memory."""

    def __init__(self, q_dim: int, v_dim: int, out_dim: int, max_parameters: int = 2**28) -> None:
        if (size := q_dim * v_dim * out_dim) > max_parameters:
            raise ValueError(
                f"A full {q_dim} × {v_dim} × {out_dim} tensor has {size:,} parameters ({size * 4 / 1e9:.1f} GB), "
                f"more than max_parameters={max_parameters:,}. Use smaller sizes, or MutanFusion."
            )
        super().__init__(q_dim * v_dim, out_dim)
        self.q_dim, self.v_dim = q_dim, v_dim

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        return _outer_product(q, v).unsqueeze(-2)

    def factors(self) -> Factors:
        Tc, Wq, Wv = (_create_identity(n, self.bias) for n in (self.q_dim * self.v_dim, self.q_dim + 1, self.v_dim + 1))
        return Factors(_pad_core(Tc.view(self.q_dim, self.v_dim, -1)), Wq, Wv, self.Wo.weight.T)


class ProjectedFusion(Fusion):
    """The base of Tucker, MUTAN and MLB: learned factors Wq, Wv and Wo around a core of shape (t_q, t_v, t_o)."""

    def __init__(
        self, q_dim: int, v_dim: int, out_dim: int, core: tuple[int, int, int], activation: Activation
    ) -> None:
        t_q, t_v, t_o = self.core_shape = core
        super().__init__(t_o, out_dim)
        self.Wq, self.Wv = nn.Linear(q_dim, t_q), nn.Linear(v_dim, t_v)
        self.q_activation, self.v_activation = activation(t_q), activation(t_v)

    def q_tilde(self, q: Tensor) -> Tensor:
        return self.q_activation(self.Wq(q))

    def v_tilde(self, v: Tensor) -> Tensor:
        return self.v_activation(self.Wv(v))

    def core(self) -> Tensor:
        """The explicit Tc: (t_q + 1, t_v + 1, t_o)."""
        raise NotImplementedError

    def factors(self) -> Factors:
        Wq, Wv = (_get_affine_matrix(W) for W in (self.Wq, self.Wv))
        Wq, Wv = (torch.cat([W, _create_identity(len(W), W)[:, -1:]], 1) for W in (Wq, Wv))  # the 1 passes through
        return Factors(self.core(), Wq, Wv, self.Wo.weight.T)


class TuckerFusion(ProjectedFusion):
    """A dense learned core."""

    def __init__(
        self,
        q_dim: int,
        v_dim: int,
        out_dim: int,
        core: tuple[int, int, int] = (160, 160, 160),
        activation: Activation = create_tanh,
    ) -> None:
        super().__init__(q_dim, v_dim, out_dim, core, activation)
        self.Tc = nn.Linear(core[0] * core[1], core[2], bias=False)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        return self.Tc(_outer_product(self.q_tilde(q), self.v_tilde(v))).unsqueeze(-2)

    def core(self) -> Tensor:
        return _pad_core(self.Tc.weight.T.reshape(self.core_shape))


class MutanFusion(ProjectedFusion):
    """Each slice of the core is a sum of R rank-one matrices: Tc[:, :, k] = Σ_r m_r^k ⊗ n_r^k."""

    def __init__(
        self,
        q_dim: int,
        v_dim: int,
        out_dim: int,
        core: tuple[int, int, int] = (360, 360, 360),
        rank: int = 10,
        activation: Activation = create_tanh,
    ) -> None:
        super().__init__(q_dim, v_dim, out_dim, core, activation)
        t_q, t_v, t_o = core
        self.rank = rank
        self.M = nn.Linear(t_q, rank * t_o)  # M_1 ... M_R concatenated
        self.N = nn.Linear(t_v, rank * t_o)  # N_1 ... N_R

    def q_side(self, q: Tensor) -> Tensor:
        return self.M(self.q_tilde(q)).unflatten(-1, (self.rank, -1))  # q~ M_r: (..., R, t_o)

    def v_side(self, v: Tensor) -> Tensor:
        return self.N(self.v_tilde(v)).unflatten(-1, (self.rank, -1))  # v~ N_r: (..., R, t_o)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        return self.q_side(q) * self.v_side(v)  # z_r = (q~ M_r) * (v~ N_r)

    def core(self) -> Tensor:
        m, n = (_get_affine_matrix(side).unflatten(1, (self.rank, -1)) for side in (self.M, self.N))
        return torch.einsum("irk,jrk->ijk", m, n)


class MlbFusion(ProjectedFusion):
    """Multimodal low-rank bilinear (Kim et al. 2017): the core is the identity."""

    def __init__(
        self, q_dim: int, v_dim: int, out_dim: int, dim: int = 1200, activation: Activation = create_tanh
    ) -> None:
        super().__init__(q_dim, v_dim, out_dim, (dim, dim, dim), activation)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        return (self.q_tilde(q) * self.v_tilde(v)).unsqueeze(-2)

    def core(self) -> Tensor:
        return _pad_core(torch.diag_embed(_create_identity(self.core_shape[0], self.bias)))


class McbFusion(Fusion):
    """Multimodal compact bilinear (Fukui et al. 2016), without its signed square root.

    Wq and Wv are fixed diagonals of ±1, and Tc[i, j, k] is zero unless h_q(i) + h_v(j) = k (mod dim). There it is
    a constant that gives z the variance of one product, which the square root would otherwise ensure.
    """

    h_q: Tensor
    h_v: Tensor
    s_q: Tensor
    s_v: Tensor

    def __init__(self, q_dim: int, v_dim: int, out_dim: int, dim: int = 16_000) -> None:
        super().__init__(dim, out_dim)
        self.dim, self.scale = dim, (dim / (q_dim * v_dim)) ** 0.5
        for side, size in (("q", q_dim), ("v", v_dim)):
            self.register_buffer(f"h_{side}", torch.randint(dim, (size,)))
            self.register_buffer(f"s_{side}", torch.randint(2, (size,)) * 2.0 - 1)

    def z(self, q: Tensor, v: Tensor) -> Tensor:
        # The count sketch of q ⊗ v is the circular convolution of the two sketches.
        spectrum = self._compute_spectrum(q * self.s_q, self.h_q) * self._compute_spectrum(v * self.s_v, self.h_v)
        return self.scale * torch.fft.irfft(spectrum, self.dim).unsqueeze(-2)

    def _compute_spectrum(self, signed: Tensor, h: Tensor) -> Tensor:
        return torch.fft.rfft(signed.new_zeros(*signed.shape[:-1], self.dim).index_add(-1, h, signed))

    def factors(self) -> Factors:
        Tc = self.scale * _create_identity(self.dim, self.bias)[(self.h_q[:, None] + self.h_v) % self.dim]
        Wq, Wv = (torch.cat([s, s.new_ones(1)]).diag() for s in (self.s_q, self.s_v))
        return Factors(_pad_core(Tc), Wq, Wv, self.Wo.weight.T)


def _outer_product(q: Tensor, v: Tensor) -> Tensor:
    return (q.unsqueeze(-1) * v.unsqueeze(-2)).flatten(-2)


def _get_affine_matrix(layer: nn.Linear) -> Tensor:
    """The matrix W with layer(x) = [x, 1] W."""
    return torch.cat([layer.weight.T, layer.bias[None]])


def _pad_core(core: Tensor) -> Tensor:
    """A core that ignores the appended 1s."""
    return nn.functional.pad(core, (0, 0, 0, 1, 0, 1))


def _create_identity(size: int, like: Tensor) -> Tensor:
    return torch.eye(size, dtype=like.dtype, device=like.device)
