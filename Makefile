PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint results

demo: $(VENV)/.with-jaxcast
	$(VENV)/bin/jaxcast train --config experiments/demo.py --out runs/demo
	$(VENV)/bin/jaxcast report runs/demo --figures png

test: $(VENV)/.with-test
	$(VENV)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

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
