apiVersion: v2
name: thermocline
description: Keeps the hot part of a data lake on fast disks, for stock Trino, Presto and Spark
type: application
version: 0.1.0
# The first with trafficDistribution on by default.
kubeVersion: ">=1.31.0-0"
