# Weir with one Kafka broker, one ScyllaDB node and Grafana, reachable from this host only.
#
#   export WEIR_ADMIN_TOKEN=$(openssl rand -hex 32)
#   docker compose -f ops/compose.yaml up --wait
#
# Sources reach Kafka at kafka:29092, and producers on the host at 127.0.0.1:9092.
# Grafana is at http://127.0.0.1:3000, for the user admin with the token as the password. Its
# dashboard shows the simulated campus, which Weir serves if you also export WEIR_COMMAND=demo.
name: weir

services:
  weir:
    build:
      context: ..
      dockerfile: ops/Dockerfile
    command: ${WEIR_COMMAND:-serve}
    environment:
      WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
      WEIR_PG_LISTEN: 0.0.0.0:7432
      WEIR_STORE: scylla://scylla:9042/weir
    ports:
      - 127.0.0.1:7171:7171
      - 127.0.0.1:7432:7432
    volumes:
      - weir:/data
    # The image has its own health check, on /ready.
    depends_on:
      kafka:
        condition: service_healthy
      scylla:
        condition: service_healthy
    restart: unless-stopped
    # Weir finishes its requests and seals before it exits.
    stop_grace_period: 30s

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A client reconnects to the advertised address, so each network needs its own listener.
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 4
      # The internal topics default to three replicas, which one node can never provide.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]
      interval: 15s
      timeout: 15s
      start_period: 1m
    restart: unless-stopped

  scylla:
    image: scylladb/scylla:2026.1
    command:
      # Left alone, ScyllaDB takes every core and all the memory.
      - --smp=1
      - --memory=2G
      - --overprovisioned=1
      # The default mode acknowledges a write up to ten seconds before it is synced.
      - --commitlog-sync=batch
      - --commitlog-sync-batch-window-in-ms=2
    ports:
      - 127.0.0.1:9042:9042
    volumes:
      - scylla:/var/lib/scylla
    healthcheck:
      test: [CMD, cqlsh, scylla, -e, SELECT release_version FROM system.local]
      interval: 15s
      timeout: 15s
      start_period: 2m
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${WEIR_ADMIN_TOKEN}
      WEIR_PG_ADDRESS: weir:7432
      WEIR_TOKEN: ${WEIR_ADMIN_TOKEN}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      weir:
        condition: service_healthy
    restart: unless-stopped

volumes:
  weir:
  kafka:
  scylla:
  grafana:
