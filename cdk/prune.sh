#!/bin/sh
# Removes the agent's other releases, except those that a process still runs from. It lies in the current one.
set -eu
current=$(dirname "$0")
exec 9>"$current/../lock"
flock -n 9 || exit 0 # an install is making a newer one
running=$(cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n')
for release in "$(dirname "$current")"/release.*; do
    case $running in *"$release/"*) continue ;; esac
    [ "$release" = "$current" ] || rm -rf "$release"
done
