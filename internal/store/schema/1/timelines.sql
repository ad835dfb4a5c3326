-- Each tagged Hudi table as the invalidator last saw it. Every commit from before followed_ms is in the
-- log of reported writes. A table that cannot be read at all has a refusal, and no version.
CREATE TABLE IF NOT EXISTS timelines (
  table_key   BINARY(16) NOT NULL,
  folder_key  BINARY(16) NOT NULL,
  db_name     VARBINARY(1024) NOT NULL,
  table_name  VARBINARY(1024) NOT NULL,
  folder      BLOB NOT NULL,
  version     VARBINARY(255) NOT NULL,
  refusal     BLOB NOT NULL,
  followed_ms BIGINT NOT NULL,
  PRIMARY KEY (table_key, folder_key)
);
