# shellcheck shell=bash
# Sourced by the scripts beside it and in packaging/: a cache outside the checkout, shared by every clone.

tools_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
repo=$(cd "$tools_dir/../.." && pwd)
cache=${EKSREADY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/eksready}
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)
export CGO_ENABLED=0

# cached KEY DURATION RECIPE [ARG...] sets $entry to the cache folder KEY, first running
# `RECIPE FOLDER ARG...` unless an earlier run finished it. Virtual and conda environments cannot
# be moved, so an entry is built in place and a marker, written last, tells that it is whole.
cached() {
	local key=$1 duration=$2 recipe=$3
	shift 3
	entry=$cache/$key
	[[ -e $entry/.complete ]] && return
	(
		if command -v flock >/dev/null && ! flock -n 9; then
			echo "Waiting for another process that is preparing $key" >&2
			flock 9
		fi
		[[ -e $entry/.complete ]] && exit
		echo "Preparing $key in $cache (once; about $duration)" >&2
		rm -rf "$entry"
		"$recipe" "$entry" "$@" >&2
		touch "$entry/.complete"
	) 9>"$entry.lock"
}

# digest FILE... prints a short key for the files' contents.
digest() {
	cat "$@" | cksum | cut -d' ' -f1
}

# sources FOLDER lists its files, without what an install leaves there.
sources() {
	(cd "$1" && find . \( -name node_modules -o -name venv -o -name bin -o -name build -o -name __pycache__ \
		-o -name '*.egg-info' \) -prune -o -type f -print | LC_ALL=C sort)
}

# copy_sources FROM TO
copy_sources() {
	mkdir -p "$2"
	sources "$1" | tar -C "$1" -cf - -T - | tar -C "$2" -xf -
}

# npm_environment FOLDER SOURCE installs the packages locked in SOURCE.
npm_environment() {
	mkdir -p "$1"
	cp "$2/package.json" "$2/package-lock.json" "$1"
	(cd "$1" && npm ci --no-audit --no-fund --loglevel=error)
}

# python_environment FOLDER PIP-ARG... makes a virtual environment.
python_environment() {
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}
