# shellcheck shell=bash disable=SC2154 # ray.go sets python and the TONY_RAY variables.
# Makes this container a Ray node. With arguments it is the head, and runs them as the driver.
set -e
ray=("${python[@]}" -m ray.scripts.scripts)
# Ray's fixed ports would collide between containers on one host.
node=(
  --node-ip-address "$TONY_RAY_HOST" --num-cpus "$TONY_RAY_CPUS" --num-gpus "$TONY_RAY_GPUS"
  --object-store-memory "$TONY_RAY_STORE_BYTES" --disable-usage-stats
  --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0
)
port=${RAY_ADDRESS##*:}

# A container's folder is too long for a socket's path, so Ray reaches it through a short link.
# Every node uses the head's name for it, and the nodes on one host share the first one's folder.
link=/tmp/ray-${JOB_ID#application_}-$port
mkdir -p .tony/ray
if ln -sn "$PWD/.tony/ray" "$link" 2>/dev/null; then
  trap 'rm -f "$link"' EXIT
fi
[[ -O $link ]] || { echo "tony: $link belongs to another user" >&2 && exit 1; }

if (($# == 0)); then
  "${ray[@]}" start "${node[@]}" --address "$RAY_ADDRESS" --block >.tony/ray-start.log
  exit
fi
"${ray[@]}" start "${node[@]}" --head --port "$port" --temp-dir "$link" --include-dashboard false >.tony/ray-start.log
"${python[@]}" -c '
import os, ray, time
ray.init(logging_level="ERROR")
while sum(node["Alive"] for node in ray.nodes()) < int(os.environ["TONY_RAY_NODES"]):
    time.sleep(0.2)
'
"$@"
