# shellcheck shell=bash
# Kafka in KRaft mode: one process is both broker and controller.

KAFKA=$CACHE/kafka-$KAFKA_VERSION

ports() { echo "$KAFKA_PORT $KAFKA_CONTROLLER_PORT"; }

fetch() {
  install_once "$KAFKA" from_maven "+org.apache.kafka:kafka_2.13:$KAFKA_VERSION" org.slf4j:slf4j-simple:1.7.36
  fetch_jdk
}

start() {
  cat >server.properties <<EOF
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$KAFKA_PORT,CONTROLLER://127.0.0.1:$KAFKA_CONTROLLER_PORT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$KAFKA_CONTROLLER_PORT
log.dirs=$PWD/data
log.cleaner.dedupe.buffer.size=$((8 << 20))
message.max.bytes=$MAX_EVENT_BYTES
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
EOF
  local java=("${JAVA[@]}" -Xmx512m -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.showDateTime=true -cp "$KAFKA/*")
  if [[ ! -f data/meta.properties ]]; then
    rm -rf data
    set_up "${java[@]}" kafka.tools.StorageTool format --config server.properties --cluster-id thermocline-lab-kafka0
  fi
  launch "${java[@]}" kafka.Kafka server.properties
}

# The probe creates the topic when it is absent.
answers() { probe kafka "127.0.0.1:$KAFKA_PORT/$KAFKA_TOPIC"; }
