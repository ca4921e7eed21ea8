# Three shards with a replica each. docs/containers.md says how to use this.
apiVersion: v1
kind: Service
metadata:
  name: shoal-nodes
  labels: {app.kubernetes.io/name: shoal}
spec:
  clusterIP: None
  # No pod is ready until they have found each other by these names.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: shoal}
  ports:
    - {name: client, port: 6379}
    - {name: bus, port: 16379}
---
# Where clients start. They are then redirected to the pods' own addresses.
apiVersion: v1
kind: Service
metadata:
  name: shoal
  labels: {app.kubernetes.io/name: shoal}
spec:
  selector: {app.kubernetes.io/name: shoal}
  ports:
    - {name: client, port: 6379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shoal
  labels: {app.kubernetes.io/name: shoal}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shoal
  labels: {app.kubernetes.io/name: shoal}
spec:
  serviceName: shoal-nodes
  replicas: 6
  # The cluster forms only once every seed runs, so no pod may wait for another.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shoal}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shoal}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shoal}
      containers:
        - name: shoal
          image: shoal
          args:
            - --bind
            - "*"
            - --http-port
            - "8080"
            - --dir
            - /data/node
            - --maxmemory
            - 1gb
            - --cluster-enabled
            - "yes"
            - --cluster-replicas
            - "1"
            - --cluster-seeds
            - shoal-0.shoal-nodes:6379,shoal-1.shoal-nodes:6379,shoal-2.shoal-nodes:6379,shoal-3.shoal-nodes:6379,shoal-4.shoal-nodes:6379,shoal-5.shoal-nodes:6379
            - --cluster-secret-file
            - /secret/bus
            - --cluster-announce-ip
            - $(POD_IP)
            # A shard's nodes, and the voters, are then kept on different machines.
            - --cluster-zone
            - $(NODE_NAME)
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SHOAL_PASSWORD
              valueFrom: {secretKeyRef: {name: shoal, key: password}}
          ports:
            - {name: client, containerPort: 6379}
            - {name: bus, containerPort: 16379}
            - {name: http, containerPort: 8080}
          # Only this node's own state counts, so one lost shard does not take
          # every pod out of the service.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          # A node answers this while it loads, and a restart would not
          # help one that waits for others.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
        - name: secret
          secret:
            secretName: shoal
            defaultMode: 0440
            items: [{key: bus, path: bus}]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
