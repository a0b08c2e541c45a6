"""What a forecast costs."""

import math
from typing import Any

import jax

from jaxcast.diagnostics.probe import Probe
from jaxcast.layers import product


def multiply_accumulates(probe: Probe) -> int:
    """In the matrix products of one window's forward pass, at the trained horizon."""
    window = probe.windows.single(0)
    return _count(jax.make_jaxpr(lambda: probe.model.apply(probe.variables, window))().jaxpr)


def _count(program: Any) -> int:
    total = 0
    for step in program.eqns:
        if step.primitive.name == "dot_general":
            (contracted, _), _ = step.params["dimension_numbers"]
            depth = math.prod(step.invars[0].aval.shape[axis] for axis in contracted)
            total += depth * step.outvars[0].aval.size
        elif step.primitive.name == product.NAME:
            total += step.invars[1].aval.shape[0] * step.outvars[0].aval.size
        elif "jaxpr" in step.params:
            total += step.params.get("length", 1) * _count(step.params["jaxpr"])
    return total
