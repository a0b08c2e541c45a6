"""The baselines on ETTh1. The costly ones run at horizon 96 only."""

from recipes import HORIZONS, SEEDS, experiment

from jaxcast.experiment import Grid, Sweep

EVERY = {"horizon": HORIZONS, "seed": SEEDS}
LINEAR_CYCLENET = experiment("cyclenet_etth1", model__width=None, train__learning_rate=1e-2)

sweep = Sweep(
    [
        Grid("DLinear", experiment("dlinear_etth1"), EVERY, published="0.456 / 0.452"),
        Grid("CycleNet, linear", LINEAR_CYCLENET, EVERY, published="0.433 / 0.428"),
        Grid("CycleNet, MLP", experiment("cyclenet_etth1"), EVERY, published="0.457 / 0.441"),
        Grid("GTR", experiment("gtr_etth1"), {"horizon": HORIZONS}, published="0.439 / 0.434"),
        Grid("FilterNet", experiment("filternet_etth1"), {"seed": SEEDS}),
        Grid("iTransformer", experiment("itransformer_etth1"), {"seed": SEEDS}),
        Grid("PatchTST", experiment("patchtst_etth1")),
        Grid("TimeMixer", experiment("timemixer_etth1")),
    ]
)
