# Tempo 2.9 as a single binary. tests/stack enforces these limits.
server:
  http_listen_port: 3200

distributor:
  max_attribute_bytes: 2048
  # Without this, a collector takes the rate limit's refusal as final, and drops the spans.
  retry_after_on_resource_exhausted: 1s
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: 0.0.0.0:4317

overrides:
  defaults:
    ingestion:
      # Enough for one gateway that keeps every trace. Tempo's own limit is 15 MB/s.
      rate_limit_bytes: 100000000
      burst_size_bytes: 100000000
      # Tempo would acknowledge and discard all beyond 10,000 open traces. The rate bounds them.
      max_traces_per_user: 0
    global:
      max_bytes_per_trace: 5000000

storage:
  trace:
    backend: local
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal

usage_report:
  reporting_enabled: false
