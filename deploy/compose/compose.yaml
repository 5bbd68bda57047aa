# Two servers that share one etcd, reachable from this machine only.
name: firn

x-server: &server
  build: ../..
  restart: unless-stopped
  depends_on: [etcd]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 25s
  environment:
    FIRN_STORE: etcd://etcd:2379
    # Keep issuing while etcd is down. The time in those IDs lags.
    FIRN_ON_OUTAGE: coast
  # The image has no shell or curl, so the check asks the server for an ID.
  healthcheck:
    test: [CMD, /usr/local/bin/firn, gen, --server, "127.0.0.1:8471"]
    interval: 10s
    timeout: 6s

services:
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
