# Every target makes the virtual environment that it needs.
PYTHON ?= python3
CUDA ?= 13
VENV ?= .venv
BIN := $(VENV)/bin
# A file's tests stay in one process, and so share its fixtures.
PYTEST := $(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder
# A little of every part, without a kernel, a browser, a cluster or a compiler.
QUICK := tests/host tests/features tests/released tests/cli/test_flags.py \
	tests/audit/test_matching.py tests/audit/test_report.py \
	tests/clips/test_job.py tests/clips/test_paddlevideo_rules.py tests/clips/test_transforms.py \
	tests/clips/test_uniform.py tests/decoders/test_pyav_exact.py \
	tests/motion/test_events.py tests/motion/test_job.py tests/runner/test_finding.py \
	tests/runner/test_lists.py tests/workbench/test_controls.py

.PHONY: demo lab test quick lint docs gpu

demo: $(VENV)/.installed
	$(BIN)/vidkit run clips --html
	$(BIN)/vidkit run motion --html

lab: $(VENV)/.installed
	$(BIN)/vidkit lab

test: $(VENV)/.installed-dev
	$(PYTEST)

quick: $(VENV)/.installed-dev
	$(PYTEST) -m 'not slow' $(QUICK)

# An environment of its own, because onnxruntime-gpu clashes with onnxruntime.
gpu:
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet --editable ".[dev,torch,models,cuda$(CUDA)]" "onnxruntime-gpu[cuda,cudnn]"
	VIDKIT_REQUIRE_GPU=1 .venv-gpu/bin/pytest tests/subtractors tests/embed/test_gpu.py
	.venv-gpu/bin/python -m tests.benchmarks.embed --device cuda
	.venv-gpu/bin/python -m tests.benchmarks.mog2_gpu

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[docs]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev,torch,decord,onnx,dask,models]"
	touch $@ $(VENV)/.installed $(VENV)/.installed-docs
