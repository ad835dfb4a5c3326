-- Operators' pins and bans. An empty cluster is every cluster, and the partition * the whole table.
CREATE TABLE IF NOT EXISTS overrides (
  partition_key  BINARY(16) NOT NULL,
  cluster_name   VARBINARY(64) NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  is_ban         INT NOT NULL,
  expires_ms     BIGINT NOT NULL,
  who            BLOB NOT NULL,
  at_ms          BIGINT NOT NULL,
  revision       BIGINT NOT NULL,
  PRIMARY KEY (partition_key, cluster_name)
);

-- What the last plan was applied with: the catalog's address, and each cluster's settings as JSON.
CREATE TABLE IF NOT EXISTS applied (
  name VARBINARY(255) NOT NULL PRIMARY KEY,
  body MEDIUMBLOB NOT NULL
);

-- The columns that a cluster commonly reads of a table, joined by line feeds.
CREATE TABLE IF NOT EXISTS hot_columns (
  cluster_name VARBINARY(64) NOT NULL,
  table_key    BINARY(16) NOT NULL,
  db_name      VARBINARY(1024) NOT NULL,
  table_name   VARBINARY(1024) NOT NULL,
  column_names MEDIUMBLOB NOT NULL,
  PRIMARY KEY (cluster_name, table_key)
);

-- Which process may act, until when by its own clock.
CREATE TABLE IF NOT EXISTS leases (
  name     VARBINARY(255) NOT NULL PRIMARY KEY,
  holder   VARBINARY(255) NOT NULL,
  until_ms BIGINT NOT NULL
);
