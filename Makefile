PYTHON ?= python3
VENV ?= .venv

PYTEST = pytest -q -n 2 --dist loadfile --no-loadscope-reorder
EXTRAS_TESTS ?= tests/test_adapters.py tests/test_pretrained.py tests/test_libraries.py \
	"tests/test_project.py::test_examples_run[other-tools]"

.PHONY: demo test test-lowest test-extras lint results

demo: $(VENV)/.with-jaxcast
	$(VENV)/bin/jaxcast train --config experiments/demo.py --out runs/demo
	$(VENV)/bin/jaxcast report runs/demo --figures png

test: $(VENV)/.with-test
	$(VENV)/bin/$(PYTEST)

# On the lowest version of each dependency that pyproject.toml allows.
test-lowest: .venv-lowest/.ready
	.venv-lowest/bin/$(PYTEST)

# With every optional library, beside statsforecast and the pandas that it needs.
test-extras: .venv-extras/.ready
	.venv-extras/bin/$(PYTEST) $(EXTRAS_TESTS)

lint: $(VENV)/.with-test $(VENV)/.with-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/pyright --pythonpath $(VENV)/bin/python

results: $(VENV)/.with-jaxcast
	$(VENV)/bin/python benchmarks/results_page.py

$(VENV)/.with-jaxcast: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.with-%: $(VENV)/.with-jaxcast
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	touch $@

.venv-lowest/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution lowest-direct --editable ".[test]"
	touch $@

# pip takes many minutes to reconcile these, and uv seconds.
.venv-extras/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile uv torch==2.13.0
	$(@D)/bin/uv pip install --quiet --python $(@D) --editable ".[test,sktime,fev,pretrained]" \
		"statsforecast>=2.1"
	touch $@
