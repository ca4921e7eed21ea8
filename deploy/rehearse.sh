#!/usr/bin/env bash
# Runs the StatefulSet's pods without Kubernetes, each in a network namespace and a
# root of its own, with the manifest's arguments and probe. They start in any order,
# are replaced one by one, and then all at once, each time at new addresses.
# Needs Linux, root, Go, iproute2, yq, curl and redis-cli.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ -z ${REHEARSAL:-} ]]; then
  export REHEARSAL=$(mktemp -d)
  trap 'rm -rf "$REHEARSAL"' EXIT
  CGO_ENABLED=0 go build -o "$REHEARSAL/shoal" ./cmd/node
  unshare --net --mount --pid --fork --kill-child --mount-proc deploy/rehearse.sh
  exit
fi

container() {
  yq -r "select(.kind == \"StatefulSet\") | .spec.template.spec.containers[0].$1" deploy/kubernetes/shoal.yaml
}
mapfile -t args < <(container 'args[]')
probe=:$(container 'ports[] | select(.name == "http").containerPort')$(container readinessProbe.httpGet.path)
export SHOAL_PASSWORD=sesame REDISCLI_AUTH=sesame
cd "$REHEARSAL"
mount -t tmpfs none /run
ip link add bridge0 type bridge
ip address add 10.244.0.1/24 dev bridge0
ip link set bridge0 up
declare -A pid address
touch hosts

inside() { ip netns exec "pod$1" chroot --userspec=65532:65532 "root$1" "${@:2}"; }

# start POD HOST gives a pod the address 10.244.0.HOST.
start() {
  address[$1]=10.244.0.$2
  if [[ ! -d root$1 ]]; then
    mkdir -p "root$1"/{data,secret,etc,proc}
    chown 65532 "root$1/data"
    echo a-long-random-secret > "root$1/secret/bus"
    ln shoal "root$1/shoal"
    ln hosts "root$1/etc/hosts"
    mount -t proc none "root$1/proc"
  fi
  ip netns add "pod$1"
  ip link add "veth$1" type veth peer name eth0 netns "pod$1"
  ip link set "veth$1" master bridge0 up
  ip -n "pod$1" address add "${address[$1]}/24" dev eth0
  ip -n "pod$1" link set eth0 up
  ip -n "pod$1" link set lo up
  ip neighbour flush all
  for pod in "${!address[@]}"; do echo "${address[$pod]} shoal-$pod.shoal-nodes"; done > hosts
  local own=("${args[@]/'$(POD_IP)'/${address[$1]}}")
  ip netns exec "pod$1" chroot --userspec=65532:65532 "root$1" /shoal "${own[@]/'$(NODE_NAME)'/machine$(($1 % 3))}" >> "log$1" 2>&1 &
  pid[$1]=$!
}

stop() {
  kill "-$2" "${pid[$1]}"
  wait "${pid[$1]}" 2> /dev/null || true
  ip link delete "veth$1"
  ip netns delete "pod$1"
}

ready() {
  for pod in {0..5}; do
    for ((deadline = SECONDS + 60; ; )); do
      curl -fsS --noproxy '*' "http://${address[$pod]}$probe" &> probed && inside "$pod" /shoal health &> probed && break
      ((SECONDS < deadline)) || { cat probed; tail -n 20 "log$pod"; exit 1; }
      sleep 0.1
    done
  done
}

# count checks that every key has been counted up that many times.
count() {
  ready
  for key in {a..t}; do
    [[ $(redis-cli -c -h "${address[0]}" incr "$key") == "$1" ]] || { echo "the key $key is wrong"; exit 1; }
  done
  echo "$2, after ${SECONDS}s"
}

for pod in 4 1 5 0 3 2; do start "$pod" "1$pod" && sleep 0.3; done
count 1 "formed in any order"
for pod in {5..0}; do stop "$pod" TERM && start "$pod" "2$pod" && ready; done
count 2 "rolled onto new addresses"
for pod in {0..5}; do stop "$pod" KILL; done
for pod in {0..5}; do start "$pod" "3$pod"; done
count 3 "killed together, and back at new addresses"
for pod in {0..5}; do stop "$pod" KILL; done
for pod in {0..5}; do start "$pod" "3$(((pod + 1) % 6))"; done
count 4 "killed together, and back at each other's addresses"
stop 0 KILL
rm -rf root0/data/node
start 0 40
ready
for ((deadline = SECONDS + 60; $(redis-cli -h "${address[0]}" role | grep -cx connected) == 0; )); do
  ((SECONDS < deadline)) || { echo "the emptied pod never became a replica"; exit 1; }
  sleep 0.5
done
count 5 "a lost volume replaced"
