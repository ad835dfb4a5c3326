-- Text is binary, times are milliseconds since 1970, and a *_key is a 128-bit hash of names.
-- Indexes are spelt UNIQUE, the one form that both dialects take inside CREATE TABLE.

-- Sequences, positions in logs and Kafka partitions, and the time before which all is pruned.
CREATE TABLE IF NOT EXISTS counters (
  name VARBINARY(767) NOT NULL PRIMARY KEY,
  n    BIGINT NOT NULL
);

-- One row for each query counted, so that none is counted twice.
CREATE TABLE IF NOT EXISTS queries (
  query_key BINARY(16) NOT NULL PRIMARY KEY,
  at_ms     BIGINT NOT NULL,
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

-- The tags as they are intended. The catalog and the caches converge on these rows.
CREATE TABLE IF NOT EXISTS tags (
  partition_key  BINARY(16) NOT NULL,
  cluster_name   VARBINARY(64) NOT NULL,
  table_key      BINARY(16) NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  state          INT NOT NULL,
  expires_ms     BIGINT NOT NULL,
  reason         BLOB NOT NULL,
  location       BLOB NOT NULL,
  preload        INT NOT NULL,
  since_event    BIGINT NOT NULL,
  held_until_ms  BIGINT NOT NULL,
  revision       BIGINT NOT NULL,
  PRIMARY KEY (partition_key, cluster_name),
  UNIQUE (table_key, partition_key, cluster_name),
  UNIQUE (state, partition_key, cluster_name)
);

-- Why each tag was set, renewed or removed.
CREATE TABLE IF NOT EXISTS decisions (
  partition_key BINARY(16) NOT NULL,
  cluster_name  VARBINARY(64) NOT NULL,
  revision      BIGINT NOT NULL,
  at_ms         BIGINT NOT NULL,
  verb          VARBINARY(16) NOT NULL,
  reason        BLOB NOT NULL,
  PRIMARY KEY (partition_key, cluster_name, revision),
  UNIQUE (at_ms, partition_key, cluster_name, revision)
);

-- The caches that have reported.
CREATE TABLE IF NOT EXISTS caches (
  cache_name     VARBINARY(255) NOT NULL PRIMARY KEY,
  cluster_name   VARBINARY(64) NOT NULL,
  boot           VARBINARY(255) NOT NULL,
  url            BLOB NOT NULL,
  admits_all     INT NOT NULL,
  capacity_bytes BIGINT NOT NULL,
  used_bytes     BIGINT NOT NULL,
  seen_ms        BIGINT NOT NULL
);

-- What each cache has still to do. One row for a location folds a burst of changes into one job.
CREATE TABLE IF NOT EXISTS jobs (
  cache_name   VARBINARY(255) NOT NULL,
  location_key BINARY(16) NOT NULL,
  location     BLOB NOT NULL,
  must_evict   INT NOT NULL,
  must_load    INT NOT NULL,
  revision     BIGINT NOT NULL,
  attempts     INT NOT NULL,
  due_ms       BIGINT NOT NULL,
  last_error   BLOB NOT NULL,
  PRIMARY KEY (cache_name, location_key),
  UNIQUE (cache_name, must_evict, due_ms, location_key)
);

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
