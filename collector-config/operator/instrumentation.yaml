# A pod is traced if it has the annotation
#   instrumentation.opentelemetry.io/inject-python: otel-gpu/otel-gpu
apiVersion: opentelemetry.io/v1alpha1
kind: Instrumentation
metadata:
  name: otel-gpu
  namespace: otel-gpu
spec:
  exporter:
    endpoint: http://otel-agent.otel-gpu:4318 # The Operator has Python export over HTTP.
  propagators: [tracecontext, baggage]
  python:
    image: registry.example/otel-gpu-python:0.2.0 # Your own build of the Dockerfile here.
    env:
      - {name: OTEL_GPU, value: "true"}
      # The Operator would turn this on, and the shipped collectors take no logs.
      - {name: OTEL_LOGS_EXPORTER, value: none}
