PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEVICE ?= cuda

.PHONY: install demo test lint conf constraints
.PHONY: gpu-check newest-check speaking-check image-check slurm-check arm-check

install: $(INSTALLED)

# As variables, the constraints also reach the environment in which pip builds the package.
$(INSTALLED): pyproject.toml constraints.txt constraints-libraries.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
		$(BIN)/python -m pip install -e ".[dev]"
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

# After a change to the dependencies, or to take their newest versions. It needs uv.
constraints:
	tools/constraints.sh

# It installs nothing, and uses the Python that it finds. DEVICE=cpu rehearses it with no GPU.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(PYTHON) -m tools.gpu_check --device $(DEVICE) --only $(ONLY)

newest-check:
	tools/newest_check.sh

speaking-check:
	PYTHON=$(PYTHON) tools/speaking_check.sh

# These three need root on Debian, and install the system packages that they use.
image-check:
	$(PYTHON) -m tools.image_check

slurm-check: $(INSTALLED)
	$(BIN)/python -m tools.slurm_check

arm-check:
	$(PYTHON) -m tools.arm_check
