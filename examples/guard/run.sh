#!/usr/bin/env bash
# Pins an MCP server, attests the pin, calls a tool through the guard, verifies the signed
# result, and sees a changed tool blocked. It needs Go, and works in a temporary folder.
set -euo pipefail

work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
step() { printf '\n== %s\n' "$*"; }

cd "$(dirname "$0")"
go build -o "$work/weather" ./weather
command -v kedge >/dev/null || go build -o "$work/kedge" ../../cmd/kedge
cd "$work"
export PATH="$work:$PATH" XDG_CONFIG_HOME="$work/config" XDG_DATA_HOME="$work/data"

step "Start a registry, and make a key for the reviewer and one for the guard"
mkfifo url
kedge serve --listen 127.0.0.1:0 >url 2>registry.log &
read -r KEDGE_REGISTRY <url
export KEDGE_REGISTRY
reviewer=$(kedge keygen --no-passphrase -o reviewer.key)
guard=$(kedge keygen --no-passphrase -o guard.key)

step "The reviewer pins the server's tools, and attests the pin"
kedge mcp pin weather -- ./weather
attestation=$(kedge mcp attest weather --visibility public --key reviewer.key)

# A client would send this; since revision 2026-07-28 a call needs no handshake.
tr -d '\n' >call.json <<'JSON'
{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
  "name": "forecast", "arguments": {"city": "Oslo"},
  "_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {}}}}
JSON
call_through_guard() {
	kedge mcp guard weather --attestation "$attestation" --signer "$reviewer" \
		--record --key guard.key -- "$@" <call.json
}

step "Call the tool through the guard, which signs the result"
call_through_guard ./weather | tee result.json

step "Verify the result: which definition produced it, and who approved that"
kedge mcp verify result.json --signer "$guard" --request call.json --attester "$reviewer" --key guard.key

step "The server is updated. The same call no longer reaches it"
call_through_guard ./weather -updated | grep 'is blocked'

step "See what changed"
kedge mcp check weather -- ./weather -updated || test $? -eq 1
