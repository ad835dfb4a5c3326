# A ring of three nodes in front of the bucket "lake", for the engine cluster "bi".
image: {repository: registry.example.com/thermocline, tag: 1.2.3}

settings:
  catalog: thrift://metastore:9083
  store: mysql://thermocline@db:3306/thermocline
  s3-region: us-east-1

secret:
  storePassword: change-me
  clientKeys:
    - {id: trino, secret: change-me-too, read: ["*"]}

cache:
  disks:
    - {size: 450GiB, claim: 500Gi}
  settings:
    cluster: bi
    origin: {lake: "s3://lake"}
