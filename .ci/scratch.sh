# Sourced by the trial installs: a folder to work in, and ways to run a service there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python="$checkout/.venv/bin/python"
scratch=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
export TBM_CACHE_DIR="$scratch/cache"
export PIP_QUIET=1 PIP_COMPILE=0  # most of a library is never imported

free_port() { "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

soon() {  # until the command succeeds. The last try is heard
    local deadline=$((SECONDS + 300))
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { "$@"; return; }
        sleep 1
    done
}

stop() {  # which must end well
    kill "$1"
    wait "$1"
}
