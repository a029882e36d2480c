#!/usr/bin/env python3
"""Signs and sends a payment with no Tagma code. Needs the cryptography package.

usage: pay.py URL KEY_FILE RECIPIENT AMOUNT [REFERENCE]

KEY_FILE is an account's key without a passphrase, such as a devnet writes.
"""
import json
import struct
import sys
import time
import urllib.request

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

BUSY = -32006


def call(url, method, *params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    while True:
        with urllib.request.urlopen(request, timeout=60) as response:
            answer = json.load(response)
        if "error" not in answer:
            return answer["result"]
        if answer["error"]["code"] != BUSY:
            sys.exit(answer["error"]["message"])
        time.sleep(0.2)


def pay(url, key_file, recipient, amount, reference=""):
    with open(key_file, encoding="utf-8") as file:
        stored = json.load(file)
    key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(stored["seed"]))
    sender, to, ref = bytes.fromhex(stored["publicKey"]), bytes.fromhex(recipient), reference.encode()
    if len(to) != 32:
        sys.exit("the recipient must be 64 hex digits")
    genesis = bytes.fromhex(call(url, "tagma_status")["genesisHash"])
    nonce = call(url, "tagma_getAccount", sender.hex())["pendingNonce"]

    transfer = struct.pack(">B32sQB", 1, to, int(amount), len(ref)) + ref
    # version, chain, kind, sender, nonce, validUntil, and then the payload
    fields = struct.pack(">B4sB32sQQ", 1, genesis[:4], 1, sender, nonce, 0) + transfer
    tx = fields + key.sign(genesis + fields)

    # Sending the same bytes again is safe. Signing again with a new nonce would pay twice.
    while True:
        receipt = call(url, "tagma_sendTransaction", tx.hex())
        if receipt["status"] != "pending":
            return receipt


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    result = pay(*sys.argv[1:])
    print(json.dumps(result))
    sys.exit(result.get("reason"))
