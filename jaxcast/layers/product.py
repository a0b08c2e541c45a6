"""A matrix product that stays two-dimensional under vmap.

Models are mapped over channels and windows, so `inputs @ kernel` has two batch axes. XLA then
copies the output's gradient into its transpose before each weight gradient, which costs a tenth
or more of a training step. Only a primitive can see, and merge, the mapped axes.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float

NAME = "jaxcast_product"
_product = Primitive(NAME)


def product(
    inputs: Float[Array, "*batch input"], kernel: Float[Array, "input feature"]
) -> Float[Array, "*batch feature"]:
    """The same as `inputs @ kernel`."""
    if jax.device_count() > 1:  # Merging a divided axis would move rows between devices.
        return inputs @ kernel
    dtype = jnp.result_type(inputs, kernel)
    precision = jax.default_matmul_precision.value  # Lowering may come after its block has ended.
    return _product.bind(
        jnp.asarray(inputs, dtype), jnp.asarray(kernel, dtype), precision=precision
    )


def _rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _multiply(inputs: Array, kernel: Array, precision: Any) -> Array:
    outputs = jnp.matmul(_rows(inputs), kernel, precision=precision)
    return outputs.reshape(*inputs.shape[:-1], kernel.shape[1])


def _result_type(inputs: Any, kernel: Any, precision: Any) -> Any:
    return inputs.update(shape=(*inputs.shape[:-1], kernel.shape[1]))


def _mapped(
    operands: tuple[Array, Array], axes: tuple[Any, Any], precision: Any
) -> tuple[Array, int]:
    if axes[1] is not None:  # Several seeds' kernels at once.
        return jax.vmap(partial(_multiply, precision=precision), axes)(*operands), 0
    return _product.bind(jnp.moveaxis(operands[0], axes[0], 0), operands[1], precision=precision), 0


_product.def_impl(_multiply)
_product.def_abstract_eval(_result_type)
mlir.register_lowering(_product, mlir.lower_fun(_multiply, multiple_results=False))
batching.primitive_batchers[_product] = _mapped
ad.defbilinear(
    _product,
    lambda gradient, _, kernel, precision: _multiply(gradient, kernel.T, precision),
    lambda gradient, inputs, _, precision: _multiply(_rows(inputs).T, _rows(gradient), precision),
)
