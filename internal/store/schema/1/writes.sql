-- Our writes to the metastore, from before each is sent until its event has come and nothing is left to repair.
CREATE TABLE IF NOT EXISTS catalog_writes (
  write_id       VARBINARY(32) NOT NULL PRIMARY KEY,
  partition_key  BINARY(16) NOT NULL,
  db_name        VARBINARY(1024) NOT NULL,
  table_name     VARBINARY(1024) NOT NULL,
  partition_name VARBINARY(3072) NOT NULL,
  at_ms          BIGINT NOT NULL,
  acknowledged   INT NOT NULL,
  raced          INT NOT NULL,
  body           MEDIUMBLOB NOT NULL,
  UNIQUE (partition_key, write_id),
  UNIQUE (raced, write_id),
  UNIQUE (at_ms, write_id)
);

-- The tables that open ACID transactions write to, since a commit's event names none.
CREATE TABLE IF NOT EXISTS open_transactions (
  txn_id     BIGINT NOT NULL,
  table_key  BINARY(16) NOT NULL,
  db_name    VARBINARY(1024) NOT NULL,
  table_name VARBINARY(1024) NOT NULL,
  at_ms      BIGINT NOT NULL,
  PRIMARY KEY (txn_id, table_key),
  UNIQUE (at_ms, txn_id, table_key)
);
