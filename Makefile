export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)

PREFIX ?= /usr/local
# Where the files are put. A relative prefix would otherwise lead out of DESTDIR.
ROOT = $(DESTDIR)$(shell realpath --canonicalize-missing --no-symlinks -- "$(PREFIX)")
# GASNet's segment mode: fast or everything.
SEGMENT ?= fast
TARGET := $(or $(CARGO_TARGET_DIR),target)
# What is installed. The tests give the debug build instead.
BUILT := $(TARGET)/release
# Seconds that one step of `make test` may take.
STEP_LIMIT ?= 1800

# On a terminal the step stays in the foreground, or Ctrl-C would not reach it.
LIMITED = timeout --verbose --kill-after=10 $(if $(MAKE_TERMOUT),--foreground) $(STEP_LIMIT)
# Other flags would rebuild everything, so loom has a target directory of its own.
LOOM := RUSTFLAGS="--cfg loom" CARGO_TARGET_DIR="$(TARGET)/loom"

CARD := riscv64imac-unknown-none-elf
IMAGES := $(TARGET)/$(CARD)/firmware

# How much `make verify` does.
SEED ?= 0
SEEDS ?= 5000
FUZZ_SECONDS ?= 30
SOAK_SECONDS ?= 200
CHECKS := verify-models verify-orderings verify-seeds verify-faults verify-fuzz verify-c verify-soak
SIM := "$(TARGET)/debug/hydrant-sim" --jobs $(shell nproc) --seed $(SEED)

.PHONY: demo test verify bench firmware release install install-firmware lint cross images doc cargo-test loom setup-test
.PHONY: package check-shipping
.PHONY: $(CHECKS)
.NOTPARALLEL:

demo:
	@scripts/setup demo
	cargo build --release -p hydrant-cli
	"$(TARGET)/release/hydrant" demo

test: lint cross doc cargo-test loom

verify: $(CHECKS)
	@echo "Every check has passed. docs/verification.md says what none of them covers."

bench: firmware
	@scripts/setup bench
	cargo build --release -p hydrant-cli -p hydrant-gasnet -p hydrant-gaspi -p hydrant-bench
	DESTDIR= SEGMENT=fast host/gasnet/install "$(BUILT)" "$(BUILT)/gasnet"
	DESTDIR= host/gaspi/install "$(BUILT)" "$(BUILT)/gaspi"
	"$(BUILT)/hydrant-bench" firmware; card=$$?; \
	"$(BUILT)/hydrant-bench" --strict --output "$(TARGET)/bench" \
		$${GASNET:+--gasnet="$$GASNET"} $${GPI2:+--gpi2="$$GPI2"} && exit $$card

# `hydrant` finds the image in ../lib/hydrant, here as where it is installed.
firmware:
	@scripts/setup firmware
	scripts/cross $(CARD) build --profile firmware -p hydrant-firmware --features image
	install -D -m 644 -t "$(TARGET)/lib/hydrant" "$(IMAGES)/hydrant-card"

release:
	cargo build --release -p hydrant-cli -p hydrant-gasnet -p hydrant-gaspi

install: release
	DESTDIR="$(DESTDIR)" SEGMENT="$(SEGMENT)" host/gasnet/install "$(BUILT)" "$(PREFIX)"
	DESTDIR="$(DESTDIR)" host/gaspi/install "$(BUILT)" "$(PREFIX)"
	install -D -m 755 "$(BUILT)/hydrant" "$(ROOT)/bin/hydrant"
	install -D -m 644 -t "$(ROOT)/include" host/hydrant/include/hydrant_handler.h
	@echo "For --progress firmware, also run: make install-firmware"

install-firmware: firmware
	install -D -m 644 -t "$(ROOT)/lib/hydrant" "$(IMAGES)/hydrant-card"
	set -- "$(TARGET)"/lib/hydrant/qemu-*; [ ! -e "$$1" ] || install -t "$(ROOT)/lib/hydrant" "$$1"

package:
	@scripts/package

check-shipping:
	@scripts/setup shipping
	scripts/check-shipping

lint cross images doc cargo-test loom $(CHECKS): setup-test

setup-test:
	@scripts/setup test

lint:
	$(LIMITED) cargo fmt --all --check
	$(LIMITED) verif/mutants/orderings --sites
	$(LIMITED) verif/mutants/faults --sites
	$(LIMITED) cargo check --workspace
	$(LIMITED) cargo clippy --workspace --all-targets -- -D warnings
	$(LOOM) $(LIMITED) cargo clippy -p hydrant-loom --all-targets -- -D warnings

# The core on 32 bits, and the engine and the host library on Arm, without the C shims.
cross:
	$(LIMITED) scripts/cross $(CARD) clippy -p hydrant-firmware -p hydrant-trial-card --features image -- -D warnings
	$(LIMITED) scripts/cross thumbv7em-none-eabi check -p hydrant-core
	BUILD_WITH_DPDK=no $(LIMITED) scripts/cross aarch64-unknown-linux-gnu check -p hydrant-cli

images:
	$(LIMITED) firmware/trial/refusals $(CARD)
	$(LIMITED) scripts/cross $(CARD) build --profile firmware -p hydrant-firmware -p hydrant-trial-card --features image
	install -D -m 644 -t "$(TARGET)/lib/hydrant" "$(IMAGES)/hydrant-card" "$(IMAGES)/hydrant-trial-card"

doc:
	RUSTDOCFLAGS="-D warnings" $(LIMITED) cargo doc --workspace --no-deps

# The C libraries' tests install them, and only a build puts them in place. With --tests the
# features are those of the next step, so nothing is compiled twice.
cargo-test: images
	$(LIMITED) cargo build --workspace --lib --bins --tests
	$(LIMITED) cargo test --workspace

loom:
	$(LOOM) $(LIMITED) cargo test -p hydrant-loom

verify-models:
	verif/loom/run

verify-orderings:
	verif/mutants/orderings

# This build is optimised too, and keeps its assertions and overflow checks.
verify-seeds:
	cargo build -p hydrant-sim
	$(SIM) --runs $(SEEDS)
	$(SIM) --runs $(SEEDS) --offload
	$(SIM) --runs 2 --ranks 512

verify-faults:
	verif/mutants/faults

verify-fuzz:
	verif/fuzz/run --seconds $(FUZZ_SECONDS)

verify-c: images
	cargo build --workspace --lib --bins --tests
	CLIENT_FLAGS="-fsanitize=address -g" $(LIMITED) cargo test --workspace --test installed --no-fail-fast

verify-soak:
	SOAK_SECONDS=$(SOAK_SECONDS) cargo test --workspace --test failure soak -- --test-threads 2
