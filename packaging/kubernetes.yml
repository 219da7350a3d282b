# Cistern as a native sidecar, for Kubernetes 1.29 or later. Replace both images, and make the secret first:
#   kubectl create secret generic cistern --from-literal=backend=postgres://monitor:...@db/shop \
#     --from-literal=redis=redis://:...@cache --from-literal=admin-password=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: cistern-rules
data:
  rules.toml: |
    [[rule]]
    name = "everything"
    ttl = "1m"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  # The sidecars hear of each other's writes through Redis. One that cannot serves no hits, so any number is safe.
  replicas: 3
  strategy: {type: RollingUpdate}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9187"}
    spec:
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: cistern
          image: cistern:0.1.0
          restartPolicy: Always
          env:
            - {name: CISTERN_BACKEND_FILE, value: /secrets/backend}
            - {name: CISTERN_REDIS_FILE, value: /secrets/redis}
            - {name: CISTERN_ADMIN_PASSWORD_FILE, value: /secrets/admin-password}
            - {name: CISTERN_LISTEN, value: "127.0.0.1:6432"}
            - {name: CISTERN_HTTP, value: "0.0.0.0:9187"}
            - {name: CISTERN_RULES, value: /rules/rules.toml}
          ports:
            - {name: cistern-http, containerPort: 9187}
          startupProbe:
            httpGet: {path: /healthz, port: cistern-http}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: cistern-http}
          readinessProbe:
            httpGet: {path: /readyz, port: cistern-http}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {cpu: "1", memory: 384Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rules, mountPath: /rules, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      containers:
        - name: shop
          image: shop:1.0
          env:
            - {name: PGHOST, value: 127.0.0.1}
            - {name: PGPORT, value: "6432"}
      volumes:
        - name: rules
          configMap: {name: cistern-rules}
        - name: secrets
          secret: {secretName: cistern}
