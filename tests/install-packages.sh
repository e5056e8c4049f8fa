#!/usr/bin/env bash
# Installs the given Debian packages for the tests, where that takes no password.
set -euo pipefail
if [ "$(id -u)" = 0 ]; then as_root=(); else as_root=(sudo --non-interactive); fi
[ "$(id -u)" = 0 ] || [ -n "${CI:-}" ] || exit 1
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qqy --no-install-recommends "$@" >/dev/null
