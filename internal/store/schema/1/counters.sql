-- Sequences, positions in logs and Kafka partitions and the ends of those, and the time before which all is pruned.
CREATE TABLE IF NOT EXISTS counters (
  name VARBINARY(767) NOT NULL PRIMARY KEY,
  n    BIGINT NOT NULL
);
