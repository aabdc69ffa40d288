PYTHON ?= python3
UV := $(shell command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --locked

.PHONY: demo test e2e benchmarks-smoke lint up

demo: $(UV)
	$(RUN) insurance-monitor demo

test: $(UV)
	$(RUN) pytest -n 2 --dist loadfile

e2e: $(UV)
	$(RUN) pytest -m e2e

benchmarks-smoke: $(UV)
	$(RUN) --group peers python -m benchmarks run --smoke

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

up: $(UV)
	$(RUN) insurance-monitor up

.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv || $(PYTHON) -m pip install --quiet --target .tools uv
