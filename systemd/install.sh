#!/bin/sh
# Install or upgrade tbm-edge from this kit: sudo sh install.sh [--kiosk]
if [ ! -x /usr/bin/python3 ]; then
    echo "Error: this PC has no /usr/bin/python3. Install the package python3. Nothing was changed." >&2
    exit 1
fi
exec /usr/bin/python3 -B -E -s "$(dirname "$0")/installer" install "$@"
