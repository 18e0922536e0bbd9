# Puts the CUPTI agent into a Deployment's pods, where it sleeps until a --gpu trace wakes it. Replace `server`
# with the name of your container, then: kubectl patch deployment NAME --patch-file gpu-agent-patch.yaml
spec:
  template:
    spec:
      initContainers:
        - name: infertrace-gpu-agent
          image: infertrace:0.1.0
          command: [cp, /usr/lib/infertrace/libinfertrace-cupti.so, /infertrace/]
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: infertrace, mountPath: /infertrace}
      containers:
        - name: server
          env:
            - {name: CUDA_INJECTION64_PATH, value: /infertrace/libinfertrace-cupti.so}
          volumeMounts:
            - {name: infertrace, mountPath: /infertrace, readOnly: true}
      volumes:
        - name: infertrace
          emptyDir: {}
