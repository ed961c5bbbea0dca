PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PARALLEL_PYTEST := "$(BIN)/pytest" -q -n auto --dist worksteal
QUESTION ?= How often is the shaft seal replaced?
RESEARCH ?= How often is the shaft seal replaced, how often are the bearings greased, and how soon must an alarm be acknowledged?

.PHONY: demo research install test test-slow lint generate lock test-image registry test-live conformance soak bench bench-sync bench-code bench-evaluate recall

# From another folder, so that a .env meant for a real RAGFlow does not apply.
demo: install
	@cd examples && "$(BIN)/python" search.py "$(QUESTION)" --demo --log-level warning
	@echo
	@echo 'That is what an assistant receives. To ask something else: make demo QUESTION="Who is on call?"'
	@echo 'Next, connect your assistant (docs/clients.md), or point the server at your RAGFlow:'
	@echo '  cp .env.example .env   # and fill in the address and the API key'
	@echo '  $(VENV)/bin/ragflow-mcp doctor'

research: install
	@cd examples && "$(BIN)/python" research.py "$(RESEARCH)" --demo

install: $(VENV)/.runtime

test: $(VENV)/.dev
	$(PARALLEL_PYTEST) --ignore=tests/slow

test-slow: $(VENV)/.dev
	$(PARALLEL_PYTEST) tests/slow

lint: $(VENV)/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

generate: $(VENV)/.dev
	"$(BIN)/python" -m scripts.generate

test-image: $(VENV)/.dev
	"$(BIN)/pytest" -q tests/slow/check_image.py

registry: $(VENV)/.dev
	"$(BIN)/python" -m scripts.registry "$(REPO)"

test-live: $(VENV)/.dev
	"$(BIN)/pytest" -q -rs tests/slow/check_live.py

conformance: $(VENV)/.dev
	"$(BIN)/pytest" -q tests/slow/check_conformance.py

soak: $(VENV)/.dev
	"$(BIN)/pytest" -q -s tests/slow/check_soak.py tests/slow/check_load.py

bench: $(VENV)/.dev
	"$(BIN)/python" -m bench $(ARGS)

bench-sync bench-code bench-evaluate: $(VENV)/.dev
	"$(BIN)/python" -m $(subst -,.,$@) $(ARGS)

recall: $(VENV)/.dev
	"$(BIN)/python" -m bench.recall "$(FILE)"

# Needs uv.
LOCK := uv pip compile -q pyproject.toml --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock:
	$(LOCK) -o requirements.txt
	$(LOCK) --group dev -c requirements.txt -o requirements-dev.txt

$(VENV)/.runtime: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.12")'
	@echo "Installing into $(VENV) ..."
	@$(PYTHON) -m venv "$(VENV)"
	@"$(BIN)/pip" install -q --disable-pip-version-check --require-hashes -r requirements.txt
	@"$(BIN)/pip" install -q --disable-pip-version-check --no-deps -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime requirements-dev.txt
	"$(BIN)/pip" install -q --disable-pip-version-check --require-hashes -r requirements-dev.txt
	@touch $@
