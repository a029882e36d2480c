#!/bin/sh
# A node is never started or restarted here: its operators take turns at that.
set -e
systemd-sysusers tagma.conf
[ -e /var/lib/tagma ] || install -d -m 700 -o tagma -g tagma /var/lib/tagma
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
