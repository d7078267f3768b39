export PATH := $(PATH):$(HOME)/.cargo/bin

.PHONY: test lint bare-metal

test: lint bare-metal
	cargo test --workspace

lint:
	cargo fmt --all --check
	cargo check --workspace
	cargo clippy --workspace --all-targets -- -D warnings

bare-metal:
	scripts/bare-metal build -p hydrant-core
