{{- $name := include "rollguard.name" . }}
{{- $certificates := .Values.certificates }}
{{- $managed := eq $certificates.source "managed" }}
{{- $host := ternary (printf "[%s]" .Values.listenAddress) .Values.listenAddress (contains ":" .Values.listenAddress) }}
{{- if and .Values.hostNetwork (eq (int .Values.ports.webhook) 10250) }}
{{- fail "hostNetwork needs another ports.webhook: the kubelet listens on 10250" }}
{{- end }}
{{- if has (int .Values.ports.admin) (list (int .Values.ports.webhook) (int .Values.ports.service)) }}
{{- fail "ports.admin must differ from ports.webhook and ports.service" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # Lets the Service's routes reach a new pod before an old one is stopped.
  minReadySeconds: 2
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    # A surge pod would need a node whose ports are free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "rollguard.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "rollguard.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # Passed as --probe-image. Kustomize can rewrite an image here, but not inside an argument.
        probe-image: {{ include "rollguard.image" . | quote }}
        {{- with $certificates.clientCA }}
        checksum/client-ca: {{ sha256sum . | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "rollguard.pod" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      terminationGracePeriodSeconds: {{ add 30 .Values.shutdownDelaySeconds }}
      {{- with .Values.topologyKeys }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rollguard.labels" $ | nindent 14 }}
          {{- if include "rollguard.since" (list $ "1.27.0") }}
          matchLabelKeys: [pod-template-hash]
          {{- end }}
        {{- end }}
      {{- end }}
      containers:
        - name: rollguard
          {{- include "rollguard.container" . | nindent 10 }}
          args:
            - serve
            - --listen={{ $host }}:{{ .Values.ports.webhook }}
            - --admin-listen={{ $host }}:{{ .Values.ports.admin }}
            - --config=/etc/rollguard/config.yaml
            - --probe-image=$(PROBE_IMAGE)
            - --lease={{ $name }}
            - --leader-labels={{ .Values.leaderLabels }}
            - --log-format={{ .Values.log.format }}
            {{- if $managed }}
            - --tls-secret={{ include "rollguard.secretName" . }}
            - --service={{ $name }}
            - --registration={{ $name }}
            - --cert-lifetime={{ $certificates.lifetime }}
            - --ca-lifetime={{ $certificates.caLifetime }}
            - --ca-overlap={{ $certificates.caOverlap }}
            {{- else }}
            - --tls-cert=/etc/rollguard-tls/tls.crt
            - --tls-key=/etc/rollguard-tls/tls.key
            {{- end }}
            {{- if $certificates.clientCA }}
            - --client-ca=/etc/rollguard/client-ca.crt
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ quote .Values.log.level }}
            - name: PROBE_IMAGE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['probe-image']
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          {{- if and .Values.shutdownDelaySeconds (include "rollguard.since" (list . "1.30.0")) }}
          # Keeps accepting connections until the Service's routes have dropped this pod.
          lifecycle:
            preStop:
              sleep: {seconds: {{ .Values.shutdownDelaySeconds }}}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/rollguard, readOnly: true}
            {{- if not $managed }}
            - {name: tls, mountPath: /etc/rollguard-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if not $managed }}
        - name: tls
          secret: {secretName: {{ include "rollguard.secretName" . | quote }}}
        {{- end }}
