PYTHON ?= python3
PLAYBOOK ?= identity/lifecycle
NAME = celery
FIXED = false

# Many slow tests mostly wait, so there are more workers than cores.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) \* 3 / 2)

BIN := .venv/bin
RUNTIME := .venv/.runtime
AGENT := .venv/.agent
EXAMPLES := .venv/.examples
TOOLS := .venv/.tools

.PHONY: lab docker-lab example proof proof-fast image check lint test soak bench

lab: $(RUNTIME)  ## Run PLAYBOOK on this machine, and verify its evidence
	$(BIN)/cyberlab run "$(PLAYBOOK)" --artifacts artifacts/lab
	$(BIN)/cyberlab verify artifacts/lab --latest

docker-lab: $(RUNTIME)  ## The same in the hardened container
	$(BIN)/cyberlab run "$(PLAYBOOK)" -c docker --artifacts artifacts/docker-lab
	$(BIN)/cyberlab verify artifacts/docker-lab --latest

example: $(EXAMPLES)  ## Explore the example NAME until it shows its bug; with FIXED=true, explore its fix
	$(BIN)/cyberlab explore "examples/$(NAME)" -e fixed=$(FIXED) --fail-fast

proof: $(AGENT)  ## Prove this commit fit for release, on a real cluster in Docker
	$(BIN)/cyberlab proof

proof-fast: $(AGENT)  ## The parts of that which need no Docker
	$(BIN)/cyberlab proof --fast

image: $(RUNTIME)  ## Build the image, and prepare what `docker compose` builds from
	$(BIN)/cyberlab build

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint  ## The quick tests
	$(BIN)/pytest -q -n auto -m "not (slow or docker or browser or soak)"

test: lint  ## Every test but the soak; images are built first, if an engine answers
	-$(BIN)/cyberlab build lab && $(BIN)/cyberlab build cluster
	$(BIN)/pytest -q -n $(WORKERS) --dist worksteal -m "not soak"

soak: $(TOOLS)  ## Repeated runs on busy cores, deep explorations and fuzzing
	$(BIN)/pytest -v -m soak

bench: $(TOOLS)  ## Measure against the peers; BENCH="checks workflow" picks some
	$(BIN)/python -m tests.bench $(BENCH)

$(RUNTIME): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[cluster]'
	touch $@

$(AGENT): $(RUNTIME)
	$(BIN)/pip install --quiet --editable '.[mcp]'
	touch $@

$(EXAMPLES): $(RUNTIME)
	$(BIN)/pip install --quiet --editable '.[examples]'
	touch $@

$(TOOLS): $(RUNTIME)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
