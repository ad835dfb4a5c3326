-- What cache nodes served of a partition in the hour from at_ms. The cluster is empty for nodes that
-- name none. Bit N of minutes is set if reads were reported in minute N.
CREATE TABLE IF NOT EXISTS traffic (
  at_ms          BIGINT NOT NULL,
  traffic_key    BINARY(16) NOT NULL,
  cluster_name   VARBINARY(64) NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  listings       BIGINT NOT NULL,
  minutes        BIGINT NOT NULL,
  bytes          BIGINT NOT NULL,
  PRIMARY KEY (at_ms, traffic_key)
);

-- The last report counted from each start of a node, so that none is counted twice.
CREATE TABLE IF NOT EXISTS traffic_senders (
  sender_key BINARY(16) NOT NULL PRIMARY KEY,
  seq        BIGINT NOT NULL,
  at_ms      BIGINT NOT NULL,
  UNIQUE (at_ms, sender_key)
);

-- What a cluster's nodes served in all, in the step_ms from at_ms. Each report is added to its minute
-- and to its hour, so that a month is as quick to read as a day.
CREATE TABLE IF NOT EXISTS traffic_totals (
  step_ms       BIGINT NOT NULL,
  at_ms         BIGINT NOT NULL,
  cluster_name  VARBINARY(64) NOT NULL,
  hits          BIGINT NOT NULL,
  misses        BIGINT NOT NULL,
  bypasses      BIGINT NOT NULL,
  served_bytes  BIGINT NOT NULL,
  fetched_bytes BIGINT NOT NULL,
  PRIMARY KEY (step_ms, at_ms, cluster_name),
  UNIQUE (at_ms, step_ms, cluster_name)
);
