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
  hudi_folder    BLOB NOT NULL,
  pinned         INT NOT NULL,
  is_local       INT NOT NULL,
  priority       DOUBLE NOT NULL,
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

-- Tags whose partitions the catalog no longer had. If the table was only renamed, they are still on it.
CREATE TABLE IF NOT EXISTS vanished_tags (
  table_key      BINARY(16) NOT NULL,
  partition_key  BINARY(16) NOT NULL,
  cluster_name   VARBINARY(64) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  state          INT NOT NULL,
  expires_ms     BIGINT NOT NULL,
  pinned         INT NOT NULL,
  is_local       INT NOT NULL,
  since_event    BIGINT NOT NULL,
  at_ms          BIGINT NOT NULL,
  PRIMARY KEY (table_key, partition_key, cluster_name),
  UNIQUE (at_ms, partition_key, cluster_name)
);
