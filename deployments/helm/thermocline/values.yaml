image:
  # Needed: where you pushed the image of "make package", and its version.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Settings of every process, named as in "thermocline serve --help". catalog is needed, and so is
# store: MySQL or TiDB, without its password. Each component's own settings go on top of these.
settings:
  log-format: json

secret:
  # A Secret of your own, with the keys admin-token, read-token, daemon-token, events-token,
  # peer-secret, store-password and keys.yaml. Use one with Argo CD or "helm template", which
  # would make new tokens each time. Without it the chart makes one, and keeps its tokens on upgrade.
  existing: ""
  storePassword: ""
  # The engines' access keys, such as {id: trino, secret: at-least-eight-bytes, read: ["*"]}.
  clientKeys: []

# For every pod: AWS keys, a Kafka password, certificates, Hadoop's settings, keytabs.
env: []
envFrom: []
volumes: []
volumeMounts: []

serviceAccount:
  # Such as the role under which the lake is read.
  annotations: {}

# lineage, the tagger and the invalidator.
control:
  replicas: 2
  settings: {}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

cache:
  # A StatefulSet claims a volume for each disk. A DaemonSet runs beside each worker, on folders of the host.
  kind: StatefulSet
  # Of a StatefulSet.
  replicas: 3
  # Without a ring, each node keeps its own copy of what it is asked for.
  ring: true
  # size is what the cache fills. In a StatefulSet, claim is the volume's size, with room for the file
  # system, and storageClass is optional. A DaemonSet takes hostPath: a folder that user 65532 owns.
  disks:
    - {size: 90GiB, claim: 100Gi}
  # origin is needed.
  settings: {}
  # The kernel's file cache counts against a memory limit, and hits come from it.
  resources:
    requests: {cpu: "1", memory: 2Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

metaproxy:
  enabled: false
  replicas: 2
  # A port for each engine cluster, such as bi: 9084.
  clusters: {}
  # The port that rewrites no reply.
  plainPort: 9083
  settings: {}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  enabled: false
  replicas: 2
  # backend is needed, and for more than one replica redis. Give passwords in env, as
  # THERMOCLINE_REDIS_PASSWORD and THERMOCLINE_BACKEND_PASSWORD.
  settings: {}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar finds by the label grafana_dashboard.
  dashboard: false
  # What your Prometheus selects monitors and rules by.
  labels: {}
  # For the ServiceMonitor, if settings has admin-tls-cert.
  tlsConfig: {}
