{{- $name := include "closeranks.name" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "closeranks.metadata" . | nindent 2 }}
data: {{- include "closeranks.files" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "closeranks.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "closeranks.replicas" . }}
  # One pod is always ready. With none unavailable, an old pod could hold the only room that the spread allows a new one.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: {{ ternary 1 0 (gt (include "closeranks.replicas" . | int) 1) }}
  selector:
    matchLabels: {{- include "closeranks.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "closeranks.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # Settings are read at start, so a change must replace the pods.
        closeranks.dev/settings-checksum: {{ include "closeranks.files" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- include "closeranks.pullSecrets" . | nindent 6 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      # Unlike anti-affinity, this lets a rollout, or a cluster of one node, put two on a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "closeranks.selector" . | nindent 14 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: scheduler
          image: {{ include "closeranks.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [closeranks]
          args:
            - run
            - --config=/etc/closeranks/settings.yaml
            {{- if .Values.kinds }}
            - --kinds=/etc/closeranks/kinds.yaml
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9470}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: settings, mountPath: /etc/closeranks, readOnly: true}
      volumes:
        - name: settings
          configMap:
            name: {{ $name }}
---
# Metrics and health only. The web dashboard shows every tenant's jobs, so it stays on the pod's loopback.
apiVersion: v1
kind: Service
metadata: {{- include "closeranks.metadata" . | nindent 2 }}
spec:
  selector: {{- include "closeranks.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9470, targetPort: metrics}
{{- if gt (include "closeranks.replicas" . | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "closeranks.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "closeranks.selector" . | nindent 6 }}
{{- end }}
