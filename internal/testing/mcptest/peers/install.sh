#!/bin/sh
# Installs the MCP clients, example servers and conformance suite that the tests run.
# Needs Python 3.10 or later, and npm. If Node is older than 22, which the suite
# needs, it takes one from conda-forge with micromamba.
set -eu
cd "$(dirname "$0")"

if [ ! -x .node/bin/node ] && ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then
	micromamba create --yes --quiet --prefix "$PWD/.node" --channel conda-forge nodejs=22
fi
PATH=$PWD/.node/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund

python3 -m venv .venv
.venv/bin/pip install --quiet --requirement requirements.txt
# Only the source release has the example servers.
.venv/bin/pip download --quiet --no-deps --no-binary mcp --dest .venv/source "$(grep '^mcp==' requirements.txt)"
tar -xzf ".venv/source/mcp-$(sed -n 's/^mcp==//p' requirements.txt).tar.gz" -C .venv/source --strip-components 1
