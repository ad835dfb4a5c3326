-- The newest events that were refused. The body is the start of the event, and can hold query text.
CREATE TABLE IF NOT EXISTS rejected (
  id         BIGINT NOT NULL PRIMARY KEY,
  at_ms      BIGINT NOT NULL,
  source     BLOB NOT NULL,
  reason     BLOB NOT NULL,
  bytes      BIGINT NOT NULL,
  kept_bytes BIGINT NOT NULL,
  body       MEDIUMBLOB NOT NULL
);
