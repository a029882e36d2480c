#!/bin/sh
# Sends a signed transaction with curl, and saves its receipt with a proof. Needs jq.
#
#   tx=$(tagma tx transfer ADDRESS 250 --key KEY_FILE --sign-only)
#   ./pay.sh http://127.0.0.1:7101 "$tx" > receipt.json
#   tagma verify --genesis genesis.json receipt.json
set -eu
url=${1:?the URL of a node} tx=${2:?a signed transaction in hex}

# call METHOD PARAMS prints the result, or fails with the node's message.
call() {
	answer=$(curl -sS "$url" -H 'Content-Type: application/json' \
		-d "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$1\",\"params\":$2}") || return
	printf '%s\n' "$answer" | jq 'if .error then .error.message + "\n" | halt_error(1) else .result end'
}

# This waits until the transaction is final. Running it again changes nothing.
receipt=$(call tagma_sendTransaction "[\"$tx\"]")
hash=$(printf '%s\n' "$receipt" | jq .hash)

call tagma_getTransaction "{\"hash\":$hash,\"prove\":true}"
