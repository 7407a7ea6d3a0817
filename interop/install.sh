#!/bin/sh
# Installs the peers that the tests and the benchmark call: all three, or those
# that are named. Needs npm, Python 3.10 or later, and Cargo.
set -eu
cd "$(dirname "$0")/peers"

[ $# -gt 0 ] || set -- node python rust
for peer; do
	case $peer in
	node)
		(cd node && npm ci --no-audit --no-fund)
		;;
	python)
		python3 -m venv python/.venv
		python/.venv/bin/pip install --quiet --requirement python/requirements.txt
		;;
	rust)
		# The native CPU features turn on the AVX-512 code of curve25519-dalek.
		(cd rust && RUSTFLAGS=${RUSTFLAGS-"-C target-cpu=native"} cargo build --release --locked)
		;;
	*)
		echo "usage: $0 [node] [python] [rust]" >&2
		exit 2
		;;
	esac
done
