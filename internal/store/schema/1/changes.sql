-- Logs of changes: the writes that queries reported, and each directory catalog's events.
CREATE TABLE IF NOT EXISTS changes (
  log_key        BINARY(16) NOT NULL,
  id             BIGINT NOT NULL,
  at_ms          BIGINT NOT NULL,
  kind           INT NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  location       BLOB NOT NULL,
  cache_tag      BLOB NOT NULL,
  cache_ttl      BLOB NOT NULL,
  PRIMARY KEY (log_key, id),
  UNIQUE (at_ms, log_key, id)
);

-- A directory catalog's partitions as they were last listed, with their two parameters.
CREATE TABLE IF NOT EXISTS folders (
  log_key        BINARY(16) NOT NULL,
  partition_key  BINARY(16) NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  location       BLOB NOT NULL,
  fingerprint    BIGINT NOT NULL,
  cache_tag      BLOB NOT NULL,
  cache_ttl      BLOB NOT NULL,
  PRIMARY KEY (log_key, partition_key)
);

-- The last events that a reader has applied, by which it knows late ones and a log that was replaced.
CREATE TABLE IF NOT EXISTS recent_events (
  reader VARBINARY(255) NOT NULL PRIMARY KEY,
  marks  MEDIUMBLOB NOT NULL
);
