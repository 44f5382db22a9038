PYTHON ?= python3

# $(call python,EXTRA) is Python in an environment that has that extra of pyproject.toml.
python = $(PYTHON) scripts/run.py $(1)
comma := ,
lab = $(call python,reproduce$(if $(APN_SCHEDULER),$(comma)cluster)) -m apn_core.lab

ifdef SCHEDULER
export APN_SCHEDULER := $(SCHEDULER)
endif
ifdef WORKERS
export APN_WORKERS := $(WORKERS)
endif
ifdef RUN
export APN_RUN := $(RUN)
endif
# These reach the shell as variables, so that a path may hold any character.
unexport DATA OUT SET
train: export APN_TRAIN_DATA := $(value DATA)
train: export APN_TRAIN_OUT := $(value OUT)
train: export APN_TRAIN_SET := $(value SET)

.PHONY: help reproduce retrain quick grid experiments trees questions verify report train lab check-device bench test test-slow lint notebooks

help: ## List these commands
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile
	@echo 'Training also takes WORKERS=n, or SCHEDULER=address for a Dask cluster.'

reproduce: ## Check the shipped weights, train what is missing, write results/ and figures/
	@$(lab) reproduce

retrain: ## The same, but train every run again from nothing
	@$(lab) retrain

quick: ## Train small models from nothing and run the notebooks on them, into build/quick/
	@$(lab) quick

grid: ## Train three seeds of all 24 rows (many hours on a CPU)
	@$(lab) grid

experiments: ## Train the readings and the other experiments beside the grid (many hours on a CPU)
	@$(lab) experiments

trees: ## Train the parse trees, with their ablations and controls (90 minutes on two cores)
	@$(lab) trees

questions: ## Train the runs behind the open questions (about two hours on two cores; needs Fashion-MNIST)
	@$(lab) questions

verify: ## Train one run again and compare it with its record; RUN=name chooses it
	@$(lab) verify

report: ## Write the replication article and the executed notebooks as HTML, into build/report/
	@$(lab) report

train: ## Train on your own images: DATA=path, and if you like OUT=folder and SET="dim=32 epochs=20"
	@$(call python,reproduce) -m apn_core.lab.own --output="$$APN_TRAIN_OUT" --set="$$APN_TRAIN_SET" -- "$$APN_TRAIN_DATA"

lab: ## Open the notebooks in JupyterLab
	@$(call python,reproduce) -m jupyterlab $(ARGS)

check-device: ## Compare your GPU's outputs and gradients with the CPU's
	@$(lab) check-device

bench: ## Measure training speed against a plain torch.nn baseline
	@$(lab) bench

test: ## Unit tests, property tests, and every notebook on the quick profile
	@$(call python,test) -m pytest --nbval $(ARGS)

test-slow: ## Browser, kill, cluster and Colab tests (needs Chromium and a package index)
	@$(call python,dev) -m pytest -m slow tests $(ARGS)

lint: ## ruff, mypy, and a check that the notebooks are stripped
	@$(call python,dev) -m ruff check .
	@$(call python,dev) -m ruff format --check .
	@$(call python,dev) -m mypy
	@$(call python,dev) -m nbstripout --verify notebooks/*.ipynb

notebooks: ## Strip the notebooks, and copy scripts/setup_cell.py into each
	@$(call python,test) scripts/tidy_notebooks.py
