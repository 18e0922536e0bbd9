# One agent on each node. Set the image to the one that you built from the Containerfile.
apiVersion: v1
kind: Namespace
metadata:
  name: infertrace
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: infertrace
  namespace: infertrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: infertrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: infertrace
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9863"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: infertrace
          image: infertrace:0.1.0
          args: [serve, --listen, "0.0.0.0:9863", --host, $(NODE_NAME), --wait]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9863
          # It does not answer while it waits for another session's lock.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The default profile forbids reading processes outside the container. It needs Kubernetes 1.30.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, LEASE]
          volumeMounts:
            - {name: lock, mountPath: /run/infertrace}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        # So that the agent and a session on the node itself take turns.
        - name: lock
          hostPath: {path: /run/infertrace, type: DirectoryOrCreate}
        # Only the names of its folders are read, which are those of the pods.
        - name: pod-logs
          hostPath: {path: /var/log/pods}
