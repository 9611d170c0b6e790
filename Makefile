PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TFBUILD ?= $(BIN)/tfbuild
# With TFBUILD set to an installed one, targets that only call it need no .venv.
TFBUILD_READY := $(if $(filter $(BIN)/%,$(TFBUILD)),$(READY))
ARCH ?= x86_64,aarch64
DIST ?= dist
GOOGLETEST ?= /usr/src/googletest
NATIVE_SOURCES = $(shell find src tfbuild tests -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu')
CPP_TESTS = $(TFBUILD) run --py 3.11 --include build/googletest
ROUNDS ?= 3
FUZZ_SECONDS ?= 180
SANITIZERS := -fsanitize=address,undefined

.PHONY: wheel test test-quick test-slow test-docker test-toolchains test-long lint site package lock generate pins cpp-tests sanitize libtfkernels corpus bench fuzz

wheel: $(TFBUILD_READY)
	$(TFBUILD) wheel --py 3.11

test: $(READY) build/nginx
	$(BIN)/pytest -n 3 --dist loadgroup -m "quick or not (slow or docker)"

test-quick: $(READY)
	$(BIN)/pytest -q -n 2 -m quick

test-slow: test-docker test-toolchains test-long

test-docker: $(READY)
	$(BIN)/pytest -m "docker and not long"

test-toolchains: $(READY) build/nginx
	$(BIN)/pytest -n 3 --dist loadgroup -m "slow and not (quick or long)"

test-long: $(READY) build/nginx
	$(BIN)/pytest -n 3 --dist loadgroup -m long

lint: $(READY) site
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy src/python/tfkernels
	$(BIN)/lint-imports --no-logo
	$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)
	$(TFBUILD) lock --check
	$(TFBUILD) generate --check

site: $(READY)
	$(BIN)/zensical build --strict --clean

package: $(READY)
	$(BIN)/python -m build --installer uv --outdir $(DIST) .
	$(BIN)/twine check --strict $(DIST)/tfbuild-*

lock: $(READY)
	$(TFBUILD) lock
	$(BIN)/uv pip compile -q --no-header --universal --python-version 3.11 --generate-hashes \
		pyproject.toml --group dev -o requirements/dev_lock.txt
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 --python-platform linux \
		--no-strip-markers --generate-hashes pyproject.toml -c requirements/dev_lock.txt \
		-o tfbuild/dependencies.txt
	echo distributed | $(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		--python-platform linux --no-strip-markers --generate-hashes - -c requirements/dev_lock.txt \
		-o tfbuild/cluster/dependencies.txt
	echo pypi-attestations | $(BIN)/uv pip compile -q --no-header --no-annotate --universal \
		--python-version 3.11 --generate-hashes - -o tfbuild/release/signer.txt
	echo 'cibuildwheel[uv]' | $(BIN)/uv pip compile -q --no-header --no-annotate --universal \
		--python-version 3.12 --generate-hashes - -c requirements/dev_lock.txt \
		-o tfbuild/generate/templates/cibuildwheel.txt

generate: $(READY)
	$(TFBUILD) generate
	$(BIN)/python docs/generate.py

pins: $(READY)
	$(BIN)/python -m tfbuild.toolchain.refresh

cpp-tests: $(TFBUILD_READY) build/googletest
	$(CPP_TESTS) --arch $(ARCH) -- bash src/tests/cpp/run.sh

sanitize: $(TFBUILD_READY) build/googletest
	$(CPP_TESTS) --copt $(SANITIZERS) --copt -fno-sanitize-recover=all --copt -O1 \
		--linkopt $(SANITIZERS) -- bash src/tests/cpp/run.sh

libtfkernels: $(TFBUILD_READY)
	$(TFBUILD) run --py 3.11 --arch $(ARCH) -o $(DIST) -- bash src/packaging/tarball.sh

corpus: $(READY) test-long
	$(BIN)/pytest -v tests/corpus/test_*.py

bench: $(READY) build/nginx
	$(BIN)/python -m compileall -q tfbuild
	PYTHONPATH=tests:tests/corpus $(BIN)/python benchmarks/builds.py $(ROUNDS) $(PARTS)

fuzz: $(READY)
	$(BIN)/uv pip install -q -p $(BIN)/python --target build/fuzz 'atheris==3.*'
	for parser in elf fatbin bazelrc lock toolchain requirements; do \
		PYTHONPATH=build/fuzz $(BIN)/python tests/fuzz/fuzz.py $$parser \
			-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build/fuzz/$$parser- || exit 1; \
	done

# A runner may lack the package, and unpacking it needs no root.
build/googletest:
	rm -rf $@.partial
	mkdir -p $@.partial
	if test -d $(GOOGLETEST); then cp -r $(GOOGLETEST) $@.partial/source; else \
		cd $@.partial && apt-get download googletest && dpkg -x googletest_*.deb . && \
		mv usr/src/googletest source || { echo "Set GOOGLETEST to GoogleTest's source."; exit 1; }; fi
	mv $@.partial/source $@
	rm -rf $@.partial

# Only unpacked, as installing it would start a server. Without it, the remote cache's tests skip.
build/nginx:
	rm -rf $@.partial
	mkdir -p $@.partial
	-cd $@.partial && apt-get download -q nginx && dpkg -x nginx_*.deb files && mv files ../nginx
	rm -rf $@.partial

$(READY): pyproject.toml requirements/dev_lock.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q -p $(BIN)/python --compile-bytecode --require-hashes -r requirements/dev_lock.txt
	$(BIN)/uv pip install -q -p $(BIN)/python --no-deps -e .
	touch $@
