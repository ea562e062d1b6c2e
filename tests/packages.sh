# shellcheck shell=bash
# Installs missing Debian packages. Sourced by scripts that must work on a fresh machine.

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
