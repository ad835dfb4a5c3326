-- Each tagged location as the sweep last listed it.
CREATE TABLE IF NOT EXISTS listings (
  location_key BINARY(16) NOT NULL PRIMARY KEY,
  location     BLOB NOT NULL,
  fingerprint  BIGINT NOT NULL,
  listed_ms    BIGINT NOT NULL
);

-- An Alluxio's copy of a location is no older than the origin was at at_ms. A row counts only once
-- the eviction that was queued with it is done, which sets is_cleared to 1. A row that was withdrawn
-- has -1 there and the time of that in at_ms, and stays until those who follow the revision have seen it.
CREATE TABLE IF NOT EXISTS vouches (
  location_key BINARY(16) NOT NULL,
  cache_name   VARBINARY(255) NOT NULL,
  cluster_name VARBINARY(64) NOT NULL,
  location     BLOB NOT NULL,
  at_ms        BIGINT NOT NULL,
  is_cleared   INT NOT NULL,
  revision     BIGINT NOT NULL,
  PRIMARY KEY (location_key, cache_name),
  UNIQUE (cluster_name, revision, location_key, cache_name)
);

-- The latest request for a reconciliation.
CREATE TABLE IF NOT EXISTS reconciliation (
  id     INT NOT NULL PRIMARY KEY,
  reason BLOB NOT NULL
);
