# Two servers that share one etcd, reachable from this machine only. Before
# the first `docker compose up`, run `docker compose run --rm setup`.
name: firn

x-firn: &firn
  build: ../..
  depends_on: [etcd]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *firn
  restart: unless-stopped
  stop_grace_period: 25s
  environment:
    FIRN_STORE: etcd://etcd:2379
    # The ports below are published on loopback only. To publish them further,
    # replace this with FIRN_TOKEN_FILE, FIRN_TLS_CERT and FIRN_TLS_KEY.
    FIRN_ALLOW_ANONYMOUS: "true"
  # The image has no shell or curl, so the check asks the server for an ID.
  healthcheck:
    test: [CMD, /usr/local/bin/firn, gen, --server, "127.0.0.1:8471"]
    interval: 10s
    timeout: 6s

services:
  # Its profile keeps it out of `up`. Run each time, it would start a second ID
  # space after the volume was lost.
  setup:
    <<: *firn
    profiles: [setup]
    command: [namespace, create, default]
    environment:
      FIRN_STORE: etcd://etcd:2379

  firn-1:
    <<: *server
    hostname: firn-1
    ports: ["127.0.0.1:8470:8470", "127.0.0.1:8471:8471"]

  firn-2:
    <<: *server
    hostname: firn-2
    ports: ["127.0.0.1:8480:8470", "127.0.0.1:8481:8471"]

  etcd:
    image: quay.io/coreos/etcd:v3.6.5
    restart: unless-stopped
    command:
      - /usr/local/bin/etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      # Every renewal is a revision. Without compaction they fill etcd's quota.
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=1h
    volumes: ["etcd:/data"]

volumes:
  # The only memory of which IDs have been issued: `down --volumes` forgets it.
  etcd:
