# One broker. Calls ride out its restart for up to limits.leaseMs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: nats
          image: nats:2.10-alpine
          args: [--config, /etc/nats/nats.conf]
          ports:
            - { name: client, containerPort: 4222 }
            - { name: monitor, containerPort: 8222 }
          env:
            - { name: NATS_STORE_DIR, value: /data }
            - name: NATS_COORDINATOR_PASSWORD
              valueFrom: { secretKeyRef: { name: toolfleet, key: NATS_COORDINATOR_PASSWORD } }
            - name: NATS_WORKER_PASSWORD
              valueFrom: { secretKeyRef: { name: toolfleet, key: NATS_WORKER_PASSWORD } }
            - name: NATS_OPERATOR_PASSWORD
              valueFrom: { secretKeyRef: { name: toolfleet, key: NATS_OPERATOR_PASSWORD } }
          readinessProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
          livenessProbe:
            tcpSocket: { port: monitor }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/nats }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: nats } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: { app.kubernetes.io/name: nats }
  ports:
    - { name: client, port: 4222 }
