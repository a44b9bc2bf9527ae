---
apiVersion: v1
kind: Service
metadata:
  name: INSTANCE-store
  namespace: NAMESPACE
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: store
    app.kubernetes.io/version: "VERSION"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: shop-VERSION
spec:
  selector:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: store
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: INSTANCE-store
  namespace: NAMESPACE
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: store
    app.kubernetes.io/version: "VERSION"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: shop-VERSION
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
      app.kubernetes.io/instance: INSTANCE
      app.kubernetes.io/component: store
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
        app.kubernetes.io/instance: INSTANCE
        app.kubernetes.io/component: store
        app.kubernetes.io/version: "VERSION"
        app.kubernetes.io/managed-by: Helm
        helm.sh/chart: shop-VERSION
    spec:
      securityContext:
        runAsNonRoot: true
      containers:
        - name: store
          image: registry.example/shop:VERSION
          args: ["--listen=:8080", "--role=store"]
          env:
            - name: LOG_LEVEL
              value: info
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
  serviceName: INSTANCE-store
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          helm.sh/chart: shop-VERSION
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  name: INSTANCE-web
  namespace: NAMESPACE
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: web
    app.kubernetes.io/version: "VERSION"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: shop-VERSION
spec:
  selector:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: web
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: INSTANCE-web
  namespace: NAMESPACE
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: INSTANCE
    app.kubernetes.io/component: web
    app.kubernetes.io/version: "VERSION"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: shop-VERSION
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
      app.kubernetes.io/instance: INSTANCE
      app.kubernetes.io/component: web
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
        app.kubernetes.io/instance: INSTANCE
        app.kubernetes.io/component: web
        app.kubernetes.io/version: "VERSION"
        app.kubernetes.io/managed-by: Helm
        helm.sh/chart: shop-VERSION
    spec:
      securityContext:
        runAsNonRoot: true
      containers:
        - name: web
          image: registry.example/shop:VERSION
          args: ["--listen=:8080", "--role=web"]
          env:
            - name: LOG_LEVEL
              value: info
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
