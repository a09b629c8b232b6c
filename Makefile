PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEVICE ?= cuda

.PHONY: install demo test lint conf gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r constraints.txt
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/python train.py precision=fp16_master run_dir=runs/demo
	$(BIN)/python infer.py ckpt=runs/demo out=runs/demo/speech.wav

# Two processes share the cores, so an idle thread must sleep and not spin.
test: $(INSTALLED)
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After a change to a setting in fastspeech/config.
conf: $(INSTALLED)
	$(BIN)/python -m fastspeech.config.conf_files

# It installs nothing, and uses the Python that it finds. DEVICE=cpu rehearses it with no GPU.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(PYTHON) benchmarks/gpu_check.py --device $(DEVICE) --only $(ONLY)
