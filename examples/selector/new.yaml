# The chart gives a label another value. The Service's update succeeds, and the Deployment's cannot.
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: storefront
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: storefront
  template:
    metadata:
      labels:
        app: storefront
    spec:
      containers:
        - name: shop
          image: registry.example/shop:1.4.0
          readinessProbe:
            httpGet: {port: 8080}
