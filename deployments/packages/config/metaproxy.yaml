# Settings of thermocline-metaproxy.service, which points tagged partitions at a cache.
# A line that begins with "#" and no space is an example, ready to be uncommented.
# "thermocline serve --help" lists every setting. This file is kept on upgrade.

# Needed: the Hive Metastore, and an address for each engine cluster. The proxy asks nobody who
# they are, so an address beyond loopback needs "allow-unauthenticated: true".
#catalog: thrift://metastore.example.com:9083
#metaproxy-listen:
#  bi: 127.0.0.1:9084

# An address that rewrites no reply, for clusters that write.
#metaproxy-plain-listen: 127.0.0.1:9085

# A cache's name for a part of the lake, and what every user of a cluster may read. Nothing else is rewritten.
#metaproxy-mount: [s3://hot=hdfs://nameservice/warehouse]
#metaproxy-readable: [bi=hdfs://nameservice/warehouse/sales.db]

# The control plane's store. The default is its SQLite file on this host.
#store: mysql://thermocline@db.example.com:3306/thermocline
#store-password-file: /etc/thermocline/store-password

# Metrics. An address beyond loopback needs tokens.
admin-listen: 127.0.0.1:9300

# Bearer tokens for the admin address, one a line. Let only root and the group thermocline read such files.
#admin-token-file: /etc/thermocline/admin-token
#read-token-file: /etc/thermocline/read-token

#log-level: info
#log-format: json
