# Settings of thermocline-cache.service, which runs a cache node.
# A line that begins with "#" and no space is an example, ready to be uncommented.
# "thermocline serve --help" lists every setting. This file is kept on upgrade.

# Needed: a folder on each disk, and how much of it to fill. The unit may write only under
# /var/cache/thermocline. For a folder elsewhere, run "systemctl edit thermocline-cache" and add
#   [Service]
#   ReadWritePaths=/ssd1/thermocline
#disk: [/var/cache/thermocline/pages:100GiB]

# Needed: the buckets that engines ask for, and where each lies.
#origin:
#  lake: s3://lake

# An S3 server other than Amazon's.
#s3-endpoint: https://s3.example.com

# The engines' S3 endpoint. An address beyond loopback needs a file of access keys.
listen: 127.0.0.1:9100
#keys-file: /etc/thermocline/keys.yaml

# The invalidator's calls, and metrics. An address beyond loopback needs tokens.
admin-listen: 127.0.0.1:9101

# Bearer tokens for the admin address, one a line. Let only root and the group thermocline read such files.
#admin-token-file: /etc/thermocline/admin-token
#read-token-file: /etc/thermocline/read-token
#daemon-token-file: /etc/thermocline/daemon-token

# With a control plane, the node stores what is tagged for its cluster. Without one it stores all that is read.
#invalidator: http://control.example.com:9200
#cluster: bi

# Nodes that name each other share one cache.
#peers: [cache-1.example.com:9100, cache-2.example.com:9100]
#peer-secret-file: /etc/thermocline/peer-secret

# How long a file's version is trusted.
#max-age: 30s

#log-level: info
#log-format: json
