#!/bin/sh
# Remove tbm-edge, but keep its site files, data and models: sudo sh uninstall.sh
exec /usr/bin/python3 -B -E -s "$(dirname "$0")/installer" uninstall "$@"
