# One container screens the node's idle GPUs. The other turns its finding into the node's condition
# GpuHasBadUnit. Neither drains a node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: twofold-node-check
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: twofold-node-check
  template:
    metadata:
      labels:
        app.kubernetes.io/name: twofold-node-check
    spec:
      serviceAccountName: twofold-node-check
      # It sees all GPUs through this runtime, and takes none of them from the scheduler.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: screen
          image: twofold
          command: [/usr/share/twofold/fleet/kubernetes/screen-forever]
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: TWOFOLD_INTERVAL
              value: "3600"
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/twofold}
            - {name: result, mountPath: /run/twofold}
            - {name: scratch, mountPath: /tmp}
        - name: node-problem-detector
          image: node-problem-detector
          command:
            - /node-problem-detector
            - --logtostderr
            - --config.custom-plugin-monitor=/config/monitor.json
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: result, mountPath: /run/twofold, readOnly: true}
      volumes:
        - name: state
          hostPath: {path: /var/lib/twofold, type: DirectoryOrCreate}
        - name: result
          emptyDir: {}
        - name: scratch
          emptyDir: {}
        - name: config
          configMap: {name: twofold-node-check, defaultMode: 0555}
