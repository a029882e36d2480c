# shellcheck shell=bash disable=SC2154 # the test sets checkout, binary, scratch and base_port
# The shell in which a page's commands run. They run as written, except that a node
# goes to the background, where a reader would open another terminal, and gets free ports.
set -Eeuo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
trap stop EXIT
(read -ru 3 || kill -KILL 0) &
disown

export shown=$scratch/shown
export TAGMA_RPC=http://127.0.0.1:$((base_port + 1)) TAGMA_TIMEOUT=10m TAGMA_PASSPHRASE='typed at the terminal'
# Go finds modules in its cache alone. That may lack what their own tests import, hence -e.
export GOPROXY=off GOSUMDB=off GOFLAGS='-e -buildvcs=false -benchtime=1x'

# needs TOOL skips the page where that tool is not installed.
needs() { command -v "$1" >/dev/null || { echo "this page needs $1" && exit 77; }; }

# fails COMMAND... wants the exit status 1.
fails() {
	local status=0
	"$@" || status=$?
	((status == 1))
}

# prints PATTERN COMMAND... wants the command to succeed with that in its output.
prints() { "${@:2}" | grep -E -- "$1"; }

# serve PATTERN COMMAND... starts a command, and returns when it has printed the pattern.
serve() {
	local log
	log=$(mktemp "$scratch/log.XXXXXX")
	"${@:2}" >"$log" 2>&1 &
	until grep -q -- "$1" "$log"; do
		kill -0 $! || { cat "$log" && return 1; }
		sleep 0.1
	done
	cat "$log"
}

# stop is Ctrl-C in every other terminal.
stop() {
	trap : INT
	kill -INT 0
	wait
}

# program COMMAND... runs tagma, or a program that embeds it.
program() {
	case " $* " in
	*' devnet '*' --pay '* | *' devnet --pay '*) serve 'is committed in block' "$@" --base-port "$base_port" ;;
	*' devnet '*) serve 'The network is up' "$@" --base-port "$base_port" ;;
	*' testnet init '*) "$@" --base-port "$base_port" ;;
	*' run --home '*) serve msg=running "$@" ;;
	*) "$@" ;;
	esac
}

tagma() { program "$binary" "$@"; }

# Commands for a clone run in the checkout, and leave nothing there.
go() {
	case $* in
	'test ./...') ;; # which is running now
	'run ./cmd/tagma devnet'*) program "$(type -P go)" -C "$checkout" "$@" --dir "$PWD/tagma-devnet" ;;
	'test ./'*) command go -C "$checkout" "$@" ;;
	*) command go "$@" ;;
	esac
}
