# shellcheck shell=bash
# Installs missing packages, from Debian, conda-forge or npm. Sourced by scripts that must work on a
# fresh machine.

# The Valkey that Levee is held against, in tests and benchmarks.
# shellcheck disable=SC2034 # The scripts that source this one use it.
valkey_version=9.1

missing_packages=()

# need PACKAGE COMMAND...: notes PACKAGE as missing unless COMMAND succeeds.
need() {
    "${@:2}" >/dev/null || missing_packages+=("$1")
}

install_missing() {
    ((${#missing_packages[@]})) || return 0
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]}" >/dev/null; then
        echo "error: install these with your package manager and run again: ${missing_packages[*]}" >&2
        return 1
    fi
    echo "Installing ${missing_packages[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing_packages[@]}"
}

conda_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target

# conda_forge_version PROGRAM [VERSION]: installs that version under target/, where it stays for the
# next run, and prints its directory. Fails if that cannot be done.
conda_forge_version() {
    local prefix=$conda_root/$1${2:+-$2}
    if [[ ! -x $prefix/bin/$1 ]]; then
        command -v micromamba >/dev/null || return
        echo "Installing $1 from conda-forge in $prefix" >&2
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge "$1${2:+=$2}" >&2 || return
    fi
    echo "$prefix/bin"
}

# from_conda_forge PROGRAM [VERSION]: for what Debian lacks. Unless PROGRAM is on PATH, installs it
# and adds it to PATH.
from_conda_forge() {
    local directory
    command -v "$1" >/dev/null && return
    directory=$(conda_forge_version "$@") && PATH=$PATH:$directory
}

# from_npm DIRECTORY: installs what its lock file names into its node_modules, unless that is done.
from_npm() {
    [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] ||
        (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}
