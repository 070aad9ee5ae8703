"""Everything that knows the OpenTelemetry SDK's, or the standard library's, private names."""
