"""The published Fern and its recipe on the paper's four systems, at horizon 336."""

from recipes import PAPER_SEEDS, experiment

from jaxcast.experiment import Grid, Sweep

# The revised paper's scores on the last tenth, as the mean of two seeds.
PUBLISHED = {"lorenz63": "21.66 / 4.41", "rossler": "0.019", "chua": "0.056", "lorenz96": "5.19"}

sweep = Sweep(
    [
        Grid(
            "Fern, published",
            experiment("fern_lorenz63_published", data=system),
            {"seed": PAPER_SEEDS if system == "lorenz63" else [0]},
            published=paper,
        )
        for system, paper in PUBLISHED.items()
    ],
    metrics=["last_tenth_mse", "last_tenth_swd", "mse"],
)
