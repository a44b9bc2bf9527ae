apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-wait-for-order
  annotations:
    helm.sh/hook: post-upgrade,post-rollback
    # A failed Job stays until the next upgrade, since its log names the cause.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}-wait-for-order
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wait
          image: {{ required "image must name rollguard's image" .Values.image | quote }}
          args:
            - wait
            - {{ required "order must name the UpgradeOrder" .Values.order | quote }}
            - --namespace={{ .Release.Namespace }}
            - --instance={{ .Values.instance | default .Release.Name }}
            - --timeout={{ .Values.timeout }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
