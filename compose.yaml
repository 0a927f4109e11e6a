# The servers that the tests and examples use, for people with Docker. After `docker compose up --wait`:
#
#   export EVENTSEAL_TEST_POSTGRES='postgres://postgres@127.0.0.1:5432/postgres'
#   export EVENTSEAL_TEST_REDIS='redis://127.0.0.1:6379'
#   export EVENTSEAL_TEST_MONGODB='mongodb://127.0.0.1:27017/?directConnection=true'
#   export EVENTSEAL_TEST_KAFKA='127.0.0.1:9092'
#
# They ask for no password, so they listen on loopback only.
services:
  postgres:
    image: postgres:17
    command: postgres -c wal_level=logical -c max_connections=400 -c max_replication_slots=64 -c max_wal_senders=64
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    command: redis-server --appendonly yes --appendfsync always
    ports: ["127.0.0.1:6379:6379"]

  mongodb:
    image: mongo:8
    command: mongod --replSet rig --bind_ip_all --setParameter enableTestCommands=1
    ports: ["127.0.0.1:27017:27017"]
    healthcheck:
      # Transactions and change streams need a replica set, which the first check sets up.
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - >-
          if (!db.hello().setName) rs.initiate({ _id: 'rig', members: [{ _id: 0, host: '127.0.0.1:27017' }] });
          quit(db.hello().isWritablePrimary ? 0 : 1)
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://127.0.0.1:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server 127.0.0.1:9092 --list
      interval: 5s
      retries: 30
