# Three shards with a replica each: docker compose up -d --wait
#
# Clients on this machine use 127.0.0.1:7001 to 7006. Clients on the compose
# network use node1:6379 to node6:6379. Nothing else can reach the nodes, so
# they need no password; set SHOAL_PASSWORD to give them one.
#
# The dashboard is at http://127.0.0.1:8101, and the same on 8102 to 8106.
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
    command: [--external-port, "7001", --http-port, "8101"]
    ports: ["127.0.0.1:7001:7001", "127.0.0.1:8101:8101"]
    volumes: ["node1:/data", "secret:/secret"]
  node2:
    <<: *node
    command: [--external-port, "7002", --http-port, "8102"]
    ports: ["127.0.0.1:7002:7002", "127.0.0.1:8102:8102"]
    volumes: ["node2:/data", "secret:/secret"]
  node3:
    <<: *node
    command: [--external-port, "7003", --http-port, "8103"]
    ports: ["127.0.0.1:7003:7003", "127.0.0.1:8103:8103"]
    volumes: ["node3:/data", "secret:/secret"]
  node4:
    <<: *node
    command: [--external-port, "7004", --http-port, "8104"]
    ports: ["127.0.0.1:7004:7004", "127.0.0.1:8104:8104"]
    volumes: ["node4:/data", "secret:/secret"]
  node5:
    <<: *node
    command: [--external-port, "7005", --http-port, "8105"]
    ports: ["127.0.0.1:7005:7005", "127.0.0.1:8105:8105"]
    volumes: ["node5:/data", "secret:/secret"]
  node6:
    <<: *node
    command: [--external-port, "7006", --http-port, "8106"]
    ports: ["127.0.0.1:7006:7006", "127.0.0.1:8106:8106"]
    volumes: ["node6:/data", "secret:/secret"]

volumes:
  secret:
  node1:
  node2:
  node3:
  node4:
  node5:
  node6:
