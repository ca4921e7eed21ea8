#!/usr/bin/env bash
# Breaks the running compose cluster under checked traffic, and fails on any loss.
#
#   docker compose up -d --wait
#   deploy/drill.sh [kill|pause|disconnect ...] [-- flags for shoal drill]
#
# The traffic comes from a shoal binary on this machine: $SHOAL, or on Linux a
# copy of the one in the image.
set -euo pipefail

drills=()
while (($#)) && [[ $1 != -- ]]; do
  case $1 in
    kill | pause | disconnect) drills+=("$1") ;;
    *) echo "usage: $0 [kill|pause|disconnect ...] [-- flags for shoal drill]" >&2 && exit 2 ;;
  esac
  shift
done
(($#)) && shift
((${#drills[@]})) || drills=(kill pause disconnect)

compose() { docker compose --project-directory "$(dirname "$0")/.." "$@"; }

# The drill names its victim by port, and node N is on port 700N. Looking the
# containers up now keeps compose's start-up out of each fault.
for n in 1 2 3 4 5 6; do
  container=$(compose ps -q "node$n")
  [[ $container ]] || { echo "node$n is not running; run: docker compose up -d --wait" >&2 && exit 1; }
  export "CONTAINER_700$n=$container"
done
NETWORK=$(docker inspect -f '{{range $name, $_ := .NetworkSettings.Networks}}{{$name}}{{end}}' "$container")
export NETWORK

if [[ -z ${SHOAL:-} ]]; then
  [[ $(uname) == Linux ]] || { echo "set SHOAL to a binary for this machine: go build -o shoal ./cmd/node" >&2 && exit 1; }
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  SHOAL=$folder/shoal
  docker cp -q "$container:/shoal" "$SHOAL"
fi

# These are expanded by the shell that the drill starts.
victim='"$(printenv "CONTAINER_$DRILL_PORT")"'
for drill in "${drills[@]}"; do
  case $drill in
    kill) inject=kill heal=start ;;
    pause) inject=pause heal=unpause ;;
    disconnect) inject='network disconnect "$NETWORK"' heal='network connect --alias "node${DRILL_PORT#700}" "$NETWORK"' ;;
  esac
  echo "== $drill" >&2
  "$SHOAL" drill attach --addr 127.0.0.1:7001 \
    --inject "docker $inject $victim >/dev/null" --heal "docker $heal $victim >/dev/null" "$@"
done
