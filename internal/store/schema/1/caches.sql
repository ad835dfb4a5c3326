-- The caches that have reported.
CREATE TABLE IF NOT EXISTS caches (
  cache_name     VARBINARY(255) NOT NULL PRIMARY KEY,
  cluster_name   VARBINARY(64) NOT NULL,
  ring           VARBINARY(255) NOT NULL,
  boot           VARBINARY(255) NOT NULL,
  url            BLOB NOT NULL,
  admits_all     INT NOT NULL,
  capacity_bytes BIGINT NOT NULL,
  used_bytes     BIGINT NOT NULL,
  seen_ms        BIGINT NOT NULL,
  kind           INT NOT NULL,
  endpoint       BLOB NOT NULL,
  mounts         BLOB NOT NULL
);

-- What each cache has still to do. One row for a location folds a burst of changes into one job.
CREATE TABLE IF NOT EXISTS jobs (
  cache_name   VARBINARY(255) NOT NULL,
  location_key BINARY(16) NOT NULL,
  location     BLOB NOT NULL,
  must_evict   INT NOT NULL,
  must_load    INT NOT NULL,
  priority     DOUBLE NOT NULL,
  revision     BIGINT NOT NULL,
  attempts     INT NOT NULL,
  due_ms       BIGINT NOT NULL,
  last_error   BLOB NOT NULL,
  may_keep     INT NOT NULL,
  parked       INT NOT NULL,
  PRIMARY KEY (cache_name, location_key),
  UNIQUE (cache_name, must_evict, due_ms, location_key),
  UNIQUE (cache_name, must_evict, priority, location_key)
);

-- When a cache of a cluster last loaded a location, and last evicted it.
CREATE TABLE IF NOT EXISTS finished_jobs (
  location_key BINARY(16) NOT NULL,
  cluster_name VARBINARY(64) NOT NULL,
  is_eviction  INT NOT NULL,
  at_ms        BIGINT NOT NULL,
  location     BLOB NOT NULL,
  PRIMARY KEY (location_key, cluster_name, is_eviction),
  UNIQUE (at_ms, location_key, cluster_name, is_eviction)
);
