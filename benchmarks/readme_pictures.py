"""The README's pictures. Usage: python readme_pictures.py PALOMA_RUN FERN_RUN"""

import sys

from timing import ROOT

from jaxcast import diagnostics
from jaxcast.diagnostics import plots
from jaxcast.experiment import Run

paloma, fern = (Run.load(path) for path in sys.argv[1:3])
probe, examples = diagnostics.Probe.of_run(paloma), diagnostics.forecast_examples(fern)
figures = {
    "paloma": plots.plot_cycles(diagnostics.read_cycles(probe), probe.clock_face),
    "fern": plots.plot_attractor(examples, examples.ranked(0.75)[0]),
}
for name, figure in figures.items():
    figure.set_size_inches(4.4, 3.4)
    plots.save_figure(figure, ROOT / f"docs/images/{name}.png")
