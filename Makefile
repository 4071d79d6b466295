PYTHON ?= python3
DATA ?= ../shared/data
CASE ?= all

.PHONY: demo test quick lint docs bench

demo: .venv/.installed
	@echo "A checkout compiles the loops that it needs at first use, which takes about a minute."
	.venv/bin/widemargin demo --report demo-report.html

test: .venv/.installed-dev
	.venv/bin/widemargin compile
	.venv/bin/pytest --numprocesses auto --dist worksteal

quick: .venv/.installed-dev
	.venv/bin/pytest --numprocesses auto --dist worksteal -m 'not slow'

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/.installed-dev
	NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks "$(DATA)" $(CASE)

.venv/.installed: pyproject.toml
	@echo "Installing widemargin and its dependencies into .venv."
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	.venv/bin/pip install --quiet --editable '.[dev]'
	touch $@

.venv-bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --editable '.[plot,dask]' scikit-learn-intelex shap thundersvm-cpu ziglang
	touch $@
