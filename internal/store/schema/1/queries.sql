-- One row for each query counted, so that none is counted twice. A query that is told in several
-- events keeps in run_state, as JSON, whether it has ended and what it writes.
CREATE TABLE IF NOT EXISTS queries (
  query_key BINARY(16) NOT NULL PRIMARY KEY,
  id_key    BINARY(16) NOT NULL,
  at_ms     BIGINT NOT NULL,
  run_state MEDIUMBLOB,
  UNIQUE (id_key, query_key),
  UNIQUE (at_ms, query_key)
);

-- What the queries read. Partition names hold no line feed, and are joined by one.
CREATE TABLE IF NOT EXISTS scans (
  at_ms           BIGINT NOT NULL,
  query_key       BINARY(16) NOT NULL,
  seq             INT NOT NULL,
  cluster_name    VARBINARY(64) NOT NULL,
  db_name         VARBINARY(1024) NOT NULL,
  table_name      VARBINARY(1024) NOT NULL,
  partition_names MEDIUMBLOB NOT NULL,
  column_names    MEDIUMBLOB NOT NULL,
  bytes           BIGINT NOT NULL,
  PRIMARY KEY (at_ms, query_key, seq)
);
