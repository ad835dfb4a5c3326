# Settings of thermocline-gateway.service, one address in front of several Trino or Presto clusters.
# A line that begins with "#" and no space is an example, ready to be uncommented.
# "thermocline serve --help" lists every setting. This file is kept on upgrade.

# Needed: the coordinators, each with its cluster.
#backend: [bi=http://trino-bi.example.com:8080, etl=http://trino-etl.example.com:8080]

# An address beyond loopback needs gateway-tls-cert and gateway-tls-key, or "allow-unauthenticated: true".
gateway-listen: 127.0.0.1:8080

# Rules that come before the choice by data and load.
#route: ["etl=user:airflow"]

# For routing by data and for the result cache: the Hive Metastore, and the control plane's store.
# The default store is its SQLite file on this host.
#catalog: thrift://metastore.example.com:9083
#store: mysql://thermocline@db.example.com:3306/thermocline
#store-password-file: /etc/thermocline/store-password

# Gateways that run side by side meet in Redis.
#redis: redis://redis.example.com:6379
#redis-password-file: /etc/thermocline/redis-password

# The result cache: that Redis, or "memory" for a gateway that runs alone. Only these catalogs of Trino's are cached.
#result-cache: redis://redis.example.com:6379
#result-catalog: [hive]

# Metrics. An address beyond loopback needs tokens.
admin-listen: 127.0.0.1:9400

# Bearer tokens for the admin address, one a line. Let only root and the group thermocline read such files.
#admin-token-file: /etc/thermocline/admin-token
#read-token-file: /etc/thermocline/read-token

#log-level: info
#log-format: json
