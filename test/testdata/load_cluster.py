"""Loads mixed keys through redis-py's RedisCluster and reads them back.

usage: load_cluster.py PORT KEYS
"""
import sys

from redis.cluster import LoadBalancingStrategy, RedisCluster

port, count = int(sys.argv[1]), int(sys.argv[2])
BATCH = 2000

# For each type: how to write a key, how to read it, and what that gives.
KINDS = [
    (lambda p, k, v: p.set(k, v, ex=3600), lambda p, k: p.get(k), lambda v: v),
    (lambda p, k, v: p.hset(k, "f", v), lambda p, k: p.hgetall(k), lambda v: {"f": v}),
    (lambda p, k, v: p.rpush(k, v, "end"), lambda p, k: p.lrange(k, 0, -1), lambda v: [v, "end"]),
    (lambda p, k, v: p.sadd(k, v), lambda p, k: p.smembers(k), lambda v: {v}),
    (lambda p, k, v: p.zadd(k, {v: 1.5}), lambda p, k: p.zscore(k, k[3:]), lambda v: 1.5),
]


def run(client, reading):
    for first in range(0, count, BATCH):
        numbers = range(first, min(first + BATCH, count))
        pipeline = client.pipeline()
        for i in numbers:
            write, read, _ = KINDS[i % len(KINDS)]
            if reading:
                read(pipeline, f"py:{i}")
            else:
                write(pipeline, f"py:{i}", str(i))
        for i, reply in zip(numbers, pipeline.execute()):
            if reading and reply != KINDS[i % len(KINDS)][2](str(i)):
                sys.exit(f"py:{i} reads as {reply!r}")


def replica_hits(client):
    return sum(node.redis_connection.info("stats")["keyspace_hits"] for node in client.get_replicas())


primaries = RedisCluster("127.0.0.1", port, decode_responses=True)
replicas = RedisCluster(
    "127.0.0.1", port, decode_responses=True, protocol=3,
    load_balancing_strategy=LoadBalancingStrategy.ROUND_ROBIN_REPLICAS,
)
run(primaries, reading=False)
run(primaries, reading=True)
before = replica_hits(replicas)
run(replicas, reading=True)
served = replica_hits(replicas) - before
if served != count:
    sys.exit(f"the replicas served {served} reads of {count}")
print("all keys match")
