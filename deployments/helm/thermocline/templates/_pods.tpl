{{- define "thermocline.pods" -}}
{{- $values := .root.Values }}
{{- $own := index $values .name }}
{{- $scheme := include "thermocline.adminScheme" .root | upper -}}
selector:
  matchLabels:
    {{- include "thermocline.selector" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "thermocline.selector" . | nindent 6 }}
    annotations:
      checksum/settings: {{ include "thermocline.settings" . | sha256sum | quote }}
      {{- with $own.podAnnotations }}{{ toYaml . | nindent 6 }}{{ end }}
  spec:
    serviceAccountName: {{ include "thermocline.name" .root }}
    automountServiceAccountToken: false
    # A service's variables would begin with THERMOCLINE_, as settings do.
    enableServiceLinks: false
    # The pause before the stop, and the proxy's 20 seconds for calls under way.
    terminationGracePeriodSeconds: 40
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      fsGroup: 65532
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: {type: RuntimeDefault}
    imagePullSecrets: {{ toJson $values.image.pullSecrets }}
    priorityClassName: {{ quote $own.priorityClassName }}
    nodeSelector: {{ toJson $own.nodeSelector }}
    tolerations: {{ toJson $own.tolerations }}
    affinity: {{ toJson $own.affinity }}
    {{- if ne ($own.kind | default "") "DaemonSet" }}
    topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "thermocline.selector" . | nindent 12 }}
    {{- end }}
    containers:
      - name: {{ .name }}
        image: {{ print (required "image.repository is needed" $values.image.repository) ":" (required "image.tag is needed" $values.image.tag) | quote }}
        imagePullPolicy: {{ $values.image.pullPolicy }}
        args:
          - serve
          {{- toYaml .args | nindent 10 }}
          - --config=/etc/thermocline/config/thermocline.yaml
        env:
          - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: HOST_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          {{- with $values.env }}{{ toYaml . | nindent 10 }}{{ end }}
        envFrom: {{ toJson $values.envFrom }}
        ports:
          - {name: admin, containerPort: 9200}
          {{- range $name, $port := .ports }}
          - {name: {{ $name }}, containerPort: {{ $port }}}
          {{- end }}
        # /healthz answers while a node restores its pages, so no startup probe is needed.
        livenessProbe:
          httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
          periodSeconds: 2
          timeoutSeconds: 2
        lifecycle:
          # Requests still come until every host has heard that the pod is going.
          preStop:
            sleep: {seconds: 5}
        resources: {{ toJson $own.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: config, mountPath: /etc/thermocline/config, readOnly: true}
          - {name: secret, mountPath: /etc/thermocline/secret, readOnly: true}
          {{- range $i, $_ := $own.disks }}
          - {name: disk-{{ $i }}, mountPath: /var/cache/thermocline/disk-{{ $i }}}
          {{- end }}
          {{- with $values.volumeMounts }}{{ toYaml . | nindent 10 }}{{ end }}
    volumes:
      - name: config
        configMap: {name: {{ include "thermocline.name" .root }}-{{ .name }}}
      - name: secret
        secret:
          secretName: {{ include "thermocline.secret" .root | quote }}
          defaultMode: 288 # 0440
          items:
            {{- range values .secrets | sortAlpha }}
            - {key: {{ . }}, path: {{ . }}}
            {{- end }}
      {{- if eq ($own.kind | default "") "DaemonSet" }}
      {{- range $i, $disk := $own.disks }}
      - name: disk-{{ $i }}
        hostPath: {path: {{ required "each of a DaemonSet's cache.disks needs hostPath" $disk.hostPath | quote }}, type: Directory}
      {{- end }}
      {{- end }}
      {{- with $values.volumes }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}
