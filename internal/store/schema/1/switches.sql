-- The operators' switches, each as it was last turned. An empty cluster is every cluster, and empty
-- names are every table.
CREATE TABLE IF NOT EXISTS switches (
  kind         VARBINARY(16) NOT NULL,
  cluster_name VARBINARY(64) NOT NULL,
  table_key    BINARY(16) NOT NULL,
  db_name      VARBINARY(1024) NOT NULL,
  table_name   VARBINARY(1024) NOT NULL,
  is_on        INT NOT NULL,
  who          BLOB NOT NULL,
  at_ms        BIGINT NOT NULL,
  revision     BIGINT NOT NULL,
  PRIMARY KEY (kind, cluster_name, table_key)
);

-- Where each bypassed table has lain since it was bypassed.
CREATE TABLE IF NOT EXISTS bypassed_locations (
  cluster_name VARBINARY(64) NOT NULL,
  table_key    BINARY(16) NOT NULL,
  location_key BINARY(16) NOT NULL,
  location     BLOB NOT NULL,
  PRIMARY KEY (cluster_name, table_key, location_key)
);

-- The revision of the switches that each node has taken up.
CREATE TABLE IF NOT EXISTS switch_receipts (
  cache_name VARBINARY(255) NOT NULL PRIMARY KEY,
  revision   BIGINT NOT NULL
);
