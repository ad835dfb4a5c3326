-- The URLs that nodes have named in reports that came with a token.
CREATE TABLE IF NOT EXISTS authenticated_urls (
  url_key BINARY(16) NOT NULL PRIMARY KEY,
  at_ms   BIGINT NOT NULL
);
