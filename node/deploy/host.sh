#!/bin/sh
# The steps of a deployment that run on a host: host.sh VERB [ARGUMENT...].
# It travels in ssh's command line, and every verb may be repeated.
#
#   ~/tagma-testnet/home/       the node's home; its file "node" says whose it is
#   ~/tagma-testnet/current/    a release: tagma, config.toml, genesis.json, digest
#   ~/tagma-testnet/next/       a release that is copied and not yet in use
#   ~/tagma-testnet/previous/   the release to go back to
set -eu
umask 077
dir=$HOME/tagma-testnet
unit=tagma-testnet.service
unit_file=/etc/systemd/system/$unit

fail() { echo "$*" >&2; exit 1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
# A unit that runs another user's node is left alone.
systemd() {
	[ -d /run/systemd/system ] && { [ ! -e $unit_file ] || grep -qF "\"$dir/" $unit_file; } && as_root true 2>/dev/null
}
# The node holds this lock while it lives, so a process id is never trusted alone.
locked() { [ -e "$dir/lock" ] && ! flock -s -n "$dir/lock" true; }
running() { locked || { systemd && as_root systemctl -q is-active $unit; }; }

# claim NODE: one change at a time, and never to another node's files.
claim() {
	mkdir -p "$dir"
	exec 8<"$dir"
	flock 8
	if [ -e "$dir/home" ] && [ "$(cat "$dir/home/node")" != "$1" ]; then
		fail "$dir holds $(cat "$dir/home/node")"
	fi
}

look() {
	for tool in tar flock setsid; do
		command -v $tool >/dev/null || fail "$tool is not installed"
	done
	echo "node=$(cat "$dir/home/node" 2>/dev/null)"
	echo "release=$(cat "$dir/current/digest" 2>/dev/null)"
	if running; then echo running=yes; fi
	if ! locked && systemd; then echo supervisor=systemd; fi
}

unpack() { rm -rf "$dir/unpacking"; mkdir "$dir/unpacking"; tar -xmo -f - -C "$dir/unpacking"; }

settle() {
	unpack
	[ ! -e "$dir/home" ] || return 0
	ln -s ../current/config.toml ../current/genesis.json "$dir/unpacking"
	mv "$dir/unpacking" "$dir/home"
}

stage() {
	unpack
	why=$("$dir/unpacking/tagma" version 2>&1) || fail "the program does not run on this $(uname -sm): $why"
	rm -rf "$dir/next"
	mv "$dir/unpacking" "$dir/next"
}

start() {
	if running; then return 0; fi
	if systemd; then
		as_root tee $unit_file >/dev/null <<-UNIT
			[Unit]
			Description=Tagma testnet node
			After=network-online.target
			Wants=network-online.target
			StartLimitIntervalSec=0

			[Service]
			User=$(id -un)
			ExecStart="$dir/current/tagma" run --home "$dir/home"
			Restart=on-failure
			RestartSec=2
			LimitNOFILE=65536

			[Install]
			WantedBy=multi-user.target
		UNIT
		as_root chmod 644 $unit_file
		as_root systemctl daemon-reload
		as_root systemctl -q enable --now $unit
	else
		exec 9>"$dir/lock"
		flock -w 10 9 || fail "the node was started meanwhile"
		setsid "$dir/current/tagma" run --home "$dir/home" </dev/null >>"$dir/log" 2>&1 8<&- &
		echo $! >"$dir/pid"
		exec 9>&-
	fi
}

stop() {
	if [ -e $unit_file ] && systemd; then as_root systemctl -q disable --now $unit; fi
	for signal in TERM KILL; do
		locked || return 0
		kill -s $signal "$(cat "$dir/pid")" || true
		flock -s -w 60 "$dir/lock" true || true
	done
	! locked || fail "the node does not stop"
}

# switch RELEASE: restart with next or previous, if it is there.
switch() {
	stop
	if [ -d "$dir/$1" ]; then
		rm -rf "$dir/leaving"
		if [ -d "$dir/current" ]; then mv "$dir/current" "$dir/leaving"; fi
		mv "$dir/$1" "$dir/current"
		rm -rf "$dir/previous"
		if [ -d "$dir/leaving" ]; then mv "$dir/leaving" "$dir/previous"; fi
	fi
	start
}

leave() {
	stop
	if [ -e $unit_file ] && systemd; then
		as_root rm $unit_file
		as_root systemctl daemon-reload
	fi
}

# logs LINES [-f]
logs() {
	if ! locked && systemd; then
		as_root journalctl -q -o cat _SYSTEMD_UNIT=$unit -n "$@"
	else
		[ -e "$dir/log" ] || fail "no node has run here"
		tail -n "$@" "$dir/log"
	fi
}

verb=$1
shift
case $verb in
look) look ;;
logs) logs "$@" ;;
settle) claim "$1"; settle ;;
stage) claim "$1"; stage ;;
switch) claim "$1"; switch "$2" ;;
restart) claim "$1"; stop; start ;;
stop) claim "$1"; stop ;;
retire) claim "$1"; leave; mv "$dir" "$dir.retired-$(date +%Y%m%d-%H%M%S)" ;;
erase) claim "$1"; leave; rm -rf "$dir" ;;
*) fail "unknown verb $verb" ;;
esac
