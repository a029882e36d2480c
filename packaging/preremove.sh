#!/bin/sh
# /var/lib/tagma holds the keys and the ledger, so it stays, after a purge too.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then systemctl -q disable --now tagma.service; fi
