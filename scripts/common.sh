# shellcheck shell=sh
# What the scripts of this folder share. It sets root, VERSION and COMMIT.
root=$(cd "$(dirname "$0")/.." && pwd)

# The version is the commit's tag v1.2.3, or else one that sorts by the commit's time.
if git -C "$root" rev-parse -q --verify HEAD >/dev/null 2>&1; then
	: "${COMMIT:=$(git -C "$root" rev-parse HEAD)}"
	: "${VERSION:=$(git -C "$root" describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null ||
		TZ=UTC git -C "$root" log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)}"
fi
: "${COMMIT:=unknown}" "${VERSION:=v0.0.0}"
export COMMIT VERSION
