# Three shards with a replica each: docker compose up -d --wait
#
# Clients on this machine use 127.0.0.1:7001 to 7006. Clients on the compose
# network use node1:6379 to node6:6379. Nothing else can reach the nodes, so
# they need no password; set SHOAL_PASSWORD to give them one.
name: shoal

x-node: &node
  image: shoal:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    SHOAL_PASSWORD: ${SHOAL_PASSWORD:-}
  entrypoint:
    - /shoal
    - --bind
    - "*"
    - --protected-mode
    - "no"
    - --cluster-enabled
    - "yes"
    - --cluster-seeds
    - node1:6379,node2:6379,node3:6379,node4:6379,node5:6379,node6:6379
    - --cluster-replicas
    - "1"
    - --cluster-secret-file
    - /secret/bus
    - --external-announce-host
    - 127.0.0.1

services:
  node1:
    <<: *node
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [--external-port, "7001"]
    ports: ["127.0.0.1:7001:7001"]
    volumes: ["node1:/data", "secret:/secret"]
  node2:
    <<: *node
    command: [--external-port, "7002"]
    ports: ["127.0.0.1:7002:7002"]
    volumes: ["node2:/data", "secret:/secret"]
  node3:
    <<: *node
    command: [--external-port, "7003"]
    ports: ["127.0.0.1:7003:7003"]
    volumes: ["node3:/data", "secret:/secret"]
  node4:
    <<: *node
    command: [--external-port, "7004"]
    ports: ["127.0.0.1:7004:7004"]
    volumes: ["node4:/data", "secret:/secret"]
  node5:
    <<: *node
    command: [--external-port, "7005"]
    ports: ["127.0.0.1:7005:7005"]
    volumes: ["node5:/data", "secret:/secret"]
  node6:
    <<: *node
    command: [--external-port, "7006"]
    ports: ["127.0.0.1:7006:7006"]
    volumes: ["node6:/data", "secret:/secret"]

volumes:
  secret:
  node1:
  node2:
  node3:
  node4:
  node5:
  node6:
