PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TFBUILD := $(BIN)/tfbuild
NATIVE_SOURCES = $(shell find src tfbuild tests -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu')

.PHONY: wheel test lint corpus pins

wheel: $(READY)
	$(TFBUILD) wheel --py 3.11

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

corpus: $(READY)
	$(BIN)/pytest -v tests/corpus/test_*.py

pins: $(READY)
	$(BIN)/python -m tfbuild.toolchain.refresh

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q -p $(BIN)/python -e . --group dev
	touch $@
