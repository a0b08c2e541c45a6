import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcast.layers.product import product

pytestmark = pytest.mark.usefixtures("float32")

TRANSFORMS = {
    "plain": lambda f: lambda x, k: f(x, k[0]),
    "rows, twice": lambda f: lambda x, k: jax.vmap(jax.vmap(f, (0, None)), (1, None))(x, k[0]),
    "kernels": lambda f: jax.vmap(f, (None, 0)),
    "both": lambda f: jax.vmap(jax.vmap(f, (0, None))),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_it_is_matmul_to_the_second_derivative(transform):
    random = np.random.default_rng(0)
    operands = [jnp.float32(random.normal(size=shape)) for shape in ((2, 3, 4), (2, 4, 5))]

    def results(multiply):
        def loss(x, kernel):
            return jnp.sin(transform(multiply)(x, kernel)).sum()

        both = (0, 1)
        derivatives = jax.jit(lambda *xs: (jax.grad(loss, both)(*xs), jax.hessian(loss, both)(*xs)))
        return transform(multiply)(*operands), derivatives(*operands)

    chex.assert_trees_all_close(results(product), results(jnp.matmul), atol=1e-4)


def test_precision_is_that_of_the_call():
    at_full = jax.jit(jax.default_matmul_precision("float32")(product))
    assert "HIGHEST" in at_full.lower(np.ones(3), np.ones((3, 2))).as_text()
