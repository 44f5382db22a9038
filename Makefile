PYTHON ?= python3

# $(call python,EXTRA) is Python in an environment that has that extra of pyproject.toml.
python = $(PYTHON) scripts/run.py $(1)
comma := ,
cluster = $(if $(APN_SCHEDULER),$(comma)cluster)
lab = $(call python,execute$(cluster)) -m apn_lab
# Training needs no notebook tools, so it starts in an environment such as Colab's.
training = $(call python,training$(cluster)) -m apn_lab
parallel = --numprocesses=auto --maxprocesses=4 --dist=loadscope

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
$(foreach name,DATA OUT SET LABEL SCALE MODEL,$(eval override export $(name) := $$(value $(name))))

.PHONY: help reproduce retrain quick original grid experiments trees kanji pen english questions audit verify compare report train parse lab check-device bench test test-slow lint notebooks

help: ## List these commands
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile
	@echo 'Training also takes WORKERS=n, or SCHEDULER=address for a Dask cluster.'

reproduce: ## Check the shipped weights, train what is missing, write results/ and figures/
	@$(lab) reproduce

retrain: ## The same, but train every run again from nothing
	@$(lab) retrain

quick: ## Train small models from nothing and run the notebooks on them, into build/quick/
	@$(lab) quick

original: ## Train the recipes fitted to the thesis: their search, rows and experiments (many hours on a CPU)
	@$(training) original

grid: ## Train three seeds of all 24 rows under the tuned recipe (many hours on a CPU)
	@$(training) grid

experiments: ## Train the readings and the other experiments beside the grid (many hours on a CPU)
	@$(training) experiments

trees: ## Train the parse trees, with their ablations and controls (two hours on two cores)
	@$(training) trees

kanji: ## Score pictures of kanji under each seed of the pen grammar, training those that are not shipped
	@$(call python,training$(comma)kanji$(cluster)) -m apn_lab kanji

pen: ## Train the grammar of pen strokes, with its controls
	@$(call python,training$(comma)kanji$(cluster)) -m apn_lab pen

english: ## Train the grammar of English, with its controls (hours on two cores; needs nltk_data: docs/install.md)
	@$(training) english

questions: ## Train the runs behind the open questions (about two hours on two cores; needs Fashion-MNIST)
	@$(training) questions

audit: ## Score all shipped weights afresh, in full, and compare them with their records
	@$(call python,training$(comma)kanji) -m apn_lab audit

verify: ## Train one run again and compare it with its record; RUN=name chooses it
	@$(training) verify

compare: ## Compare the tables and figures that `make reproduce` wrote under APN_OUTPUT with the committed ones
	@$(call python,training) scripts/compare_outputs.py

report: ## Build the book in build/report/: the article, the executed lessons and the manual (Chromium pictures the widgets)
	@$(call python,book$(cluster)) -m apn_lab report

train: ## Train on your own images, or with SET=recipe=grammar on sentences or InkML: DATA=path, and if you like OUT=folder, LABEL=column, SCALE=white and SET="recipe=tree epochs=20"
	@$(training) train --output="$$OUT" --set="$$SET" --label="$$LABEL" --scale="$$SCALE" -- "$$DATA"

# Terminals set LINES too, so these two count only when they are on make's command line.
typed_option = $(if $(filter command,$(origin $(1))),--$(2)="$$APN_$(1)")
parse: export APN_LINES := $(value LINES)
parse: export APN_ENCODING := $(value ENCODING)
parse: ## Draw the tree of a picture, of pen strokes or of sentences, or of each file in a folder: DATA=path, and if you like OUT=folder, MODEL=name, LINES=True and ENCODING=name
	@$(training) parse --output="$$OUT" --model="$$MODEL" $(call typed_option,LINES,lines) $(call typed_option,ENCODING,encoding) -- "$$DATA"

lab: ## Open the notebooks in JupyterLab, which then takes uploads of up to 256 MB
	@$(call python,reproduce) -m jupyterlab --config=scripts/jupyter_lab.json $(ARGS)

check-device: ## Compare your GPU's outputs and gradients with the CPU's
	@$(training) check-device

bench: ## Measure training speed against a plain torch.nn baseline
	@$(lab) bench

test: ## Unit tests, property tests, and every notebook on the quick profile
	@$(call python,test) -m pytest --nbval $(parallel) $(ARGS)

test-slow: ## Browser, kill, cluster and Colab tests (needs Chromium and a package index)
	@$(call python,dev) -m pytest -m slow tests $(parallel) $(ARGS)

lint: ## ruff, mypy, import-linter, and a check that the notebooks are stripped
	@$(call python,dev) -m ruff check .
	@$(call python,dev) -m ruff format --check .
	@$(call python,dev) -m mypy
	@$(call python,dev) -c "from importlinter.cli import lint_imports_command as main; main()"
	@$(call python,dev) -m nbstripout --verify notebooks/*.ipynb

notebooks: ## Strip the notebooks, copy scripts/setup_cell.py into each, and ask for a GPU in those that train
	@$(call python,test) scripts/tidy_notebooks.py
