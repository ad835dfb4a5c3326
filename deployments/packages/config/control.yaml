# Settings of thermocline-control.service, which runs lineage, the tagger and the invalidator.
# A line that begins with "#" and no space is an example, ready to be uncommented.
# "thermocline serve --help" lists every setting. This file is kept on upgrade.

# Needed: the Hive Metastore.
#catalog: thrift://metastore.example.com:9083

# The default is SQLite, in /var/lib/thermocline. Several hosts share MySQL or TiDB.
#store: mysql://thermocline@db.example.com:3306/thermocline
#store-password-file: /etc/thermocline/store-password

# Query events, nodes' reports, the admin API and metrics. An address beyond loopback needs tokens.
admin-listen: 127.0.0.1:9200

# Bearer tokens for the admin address, one a line. Let only root and the group thermocline read such files.
#admin-token-file: /etc/thermocline/admin-token
#read-token-file: /etc/thermocline/read-token
#daemon-token-file: /etc/thermocline/daemon-token
#events-token-file: /etc/thermocline/events-token

# Events can also come from Kafka, with a topic for each engine cluster.
#kafka: kafka.example.com:9092
#kafka-topic: [bi=trino-bi-events]

# An S3 server other than Amazon's.
#s3-endpoint: https://s3.example.com

# What to fill for each cluster. The default is what its nodes hold.
#budget: [bi=20TiB]
#never: [hr]

# observe only plans, local keeps the tags out of the metastore, and publish writes them there.
#mode: publish

#log-level: info
#log-format: json
